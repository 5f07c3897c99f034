"""Every limit, in one table. `docs/commands.md` lists them for users."""

KIB = 1024
MIB = 1024 * KIB

POLICY_BYTES = 1 * MIB
PLAN_BYTES = 64 * MIB
LEDGER_BYTES = 128 * MIB
ANSWER_BYTES = 64 * KIB
REPLY_BYTES = 8 * MIB
REPORT_BYTES = 256 * MIB
# For one sandbox at a time. Further connections wait their turn.
RELAYED_CONNECTIONS = 128
OUTPUT_BYTES = 2048 * MIB
ARTIFACT_BYTES = 1024 * MIB
BUNDLE_BYTES = 1024 * MIB
CHECKOUT_BYTES = 8192 * MIB
SCREENED_BYTES = 32 * MIB
TEXT_BYTES = 16 * MIB
CACHE_MEGABYTES = 10_000
NESTING = 32
PATH_CHARS = 4096

TASKS = 20_000
REQUIREMENTS_CHARS = 100_000
FROZEN_FILE_BYTES = 4 * MIB

PROMPT_CHARS = 240_000
FAILURE_CHARS = 6_000
# A longer file is shown to a seat in excerpts, unless it asks for its lines.
WHOLE_FILE_CHARS = 10_000
MAP_CHARS = 8_000
QUESTION_CHARS = 4_000

# Of a list that a code host gives, and the longest wait for its rate limit.
HOST_PAGES = 100
HOST_WAIT_SECONDS = 90
# How often in a row a stop hook sends an agent back.
RETURNS = 4

ASKS = 3
PLANNER_TURNS = 8
REVIEWER_TURNS = 4
WORKSHOP_TURNS = 6
REVISIONS = 3
REPLANS = 2
BREAKOUT_ROUNDS = 3
RETRIES_ON_CHANGE = 4
RETRIES_ON_BASE = 10
# If a change fixes a hang, its new test hangs on the old code. There the test is given this long, or five times as
# long as it takes on the new code.
PATIENCE_SECONDS = 20
PATIENCE_FACTOR = 5

# A test that has run this long is shown with its stack.
STALLED_SECONDS = 10
STACK_FRAMES = 20

# The least time that alterations get by default, and the least that one of them gets.
PROOF_SECONDS = 10
TRIAL_SECONDS = 1
# A test pins a statement only if it fails this many more times with the alteration, and never in this many without.
ALTERED_REPEATS = 2
UNALTERED_RUNS = 5
# An altered test that runs marked statements and loops this many times is taken never to end.
STEPS = 2_000_000
# This is the count where a test passes the first with no alteration.
STEPS_OF_LONG_TESTS = 100_000_000
# The search for weakened tests, in one suite.
EDITED_TESTS = 200
FILES_UNDER_TESTS = 60
WRONG_RESULTS = 48
WEAKENING_ALTERATIONS = 16
WEAKENING_SUSPECTS = 8
# How much of the reading list a ledger keeps.
RECORDED_STATEMENTS = 500
