"""A model that keeps what it was given, and prints the labels that a check chose."""

import json
import sys
from pathlib import Path

folder = Path(sys.argv[1])
(folder / "given").write_bytes(sys.stdin.buffer.read())
for label in json.loads((folder / "labels").read_text()):
    print(json.dumps(label))
sys.exit(int(sys.argv[2]))
