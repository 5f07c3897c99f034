"""Shows the parts of a settings file that steer the tests, in a form that a reordering does not change."""

import json
from collections.abc import Mapping
from typing import Any


def shown_parts(parts: Mapping[str, Any]) -> str:
    kept = {key: value for key, value in parts.items() if value}
    if not kept:
        return ""
    return json.dumps(kept, indent=1, sort_keys=True, default=str, ensure_ascii=False)
