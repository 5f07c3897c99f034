"""A `command` seat that hands each prompt to a folder, and waits until a model or a person puts the answer beside it.

The prompt is `NAME.prompt`, with the answer's schema in `ROLE.schema`. The answer is JSON, in `NAME.answer`.
"""

import json
import sys
import time
import uuid
from pathlib import Path


def main() -> None:
    folder, model = Path(sys.argv[1]), sys.argv[2]
    question = json.load(sys.stdin)
    folder.mkdir(parents=True, exist_ok=True)
    (folder / f"{question['role']}.schema").write_text(json.dumps(question["schema"]))
    name = folder / f"{len(list(folder.glob('*.prompt'))):02}-{question['role']}"
    name.with_suffix(".prompt").write_text(question["prompt"])
    answer = name.with_suffix(".answer")
    while not answer.exists():
        time.sleep(0.2)
    json.dump({"id": str(uuid.uuid4()), "model": model, "output": json.loads(answer.read_text())}, sys.stdout)


if __name__ == "__main__":
    main()
