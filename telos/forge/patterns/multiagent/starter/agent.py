"""A scripted stand-in for a model. It does no work: it visits the roles that it has time for, and then finishes."""

import json
import math
import sys


def distances(roles):
    """The fewest turns from each role to the end."""
    found = {"done": 0} | dict.fromkeys(roles, math.inf)
    for _ in roles:
        found |= {name: 1 + min(found[to] for to in role["hands_to"]) for name, role in roles.items()}
    return found


def reply(request):
    roles = {role["name"]: role for role in request["roles"]}
    role, distance = roles[request["role"]], distances(roles)
    heard = {"done", role["name"], *(turn["role"] for turn in request["transcript"])}
    unheard = [to for to in role["hands_to"] if to not in heard and distance[to] < request["turns_left"]]
    return {
        "message": f"[scripted turn {len(request['transcript']) + 1}] {request['task']}: {role['instructions']}",
        "to": min(unheard or role["hands_to"], key=distance.get),
    }


if __name__ == "__main__":
    print(json.dumps(reply(json.load(sys.stdin))))
