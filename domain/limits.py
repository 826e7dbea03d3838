"""Every limit that a caller can meet. Lengths are in characters unless the name says bytes."""

TITLE = 500
BODY = 100_000
REASON = 2_000
IDENTIFIER = 255
URL = 2_000

LINKS = 20
LABELS = 50
BLOCKERS = 500
RESOURCES = 50
QUESTION_OPTIONS = 20
UNREAD_INSTRUCTIONS = 100
SUBTASK_LEVELS = 20
ACTIVITY_SUBJECTS = 20
SOURCE_REFS = 50
CUSTOM_FIELDS = 100
OPTIONS = 500
TEAMS = 500
TEAM_MEMBERS = 10_000
PLAN_TASKS = 1_000
WEBHOOKS = 20
MENTIONS = 10

# Of each kind, in one batch.
IMPORT_ENTRIES = 1_000
ALIASES = 10
# These leave room: for the words that an outcome begins with, and for numbers and revisions to go on rising.
RESOLUTION = BODY - 100
IMPORTED_COUNTER = 10**9

JSON_BYTES = 64 * 1024
JSON_DEPTH = 64
OUTPUT_BYTES = 64 * 1024

SHORTEST_LEASE, DEFAULT_LEASE, LONGEST_LEASE = 60, 900, 3_600
LONGEST_WAIT = 60
# How long a webhook's endpoint has to answer, and how long a delivery is kept.
DELIVERY_SECONDS, DELIVERY_DAYS = 10, 30

# One entry's dollars, tokens or milliseconds: small enough that sums stay within 64 bits.
AMOUNT = 10**12
DECIMAL_PLACES = 30
LARGEST_INT = 2**31 - 1

DEFAULT_PAGE, PAGE = 20, 100
LONG_PAGE = 2_000
ATTEMPT_PAGE = 50
DEFAULT_PROMPT, PROMPT = 8_000, 100_000
# A handoff of the default length is sure to show whole this many instructions, of this length in all as it shows them.
HANDOFF_INSTRUCTIONS, HANDOFF_INSTRUCTIONS_LENGTH = 10, 3_000

REQUEST_BYTES = 8 * 1024 * 1024
# In a request's variables. Room for the largest plan, with every blocker.
VALUES = 550_000
# Listed in one refusal.
PROBLEMS = 1_000
DOCUMENT = 100_000
NESTING = 20
MUTATIONS = 50
OPERATIONS_ON_A_SOCKET = 100
OBJECTS = 250_000
# How many objects it counts as to search a list that may cover the whole workspace.
SEARCH_WEIGHT = 1_000
RESPONSE_BYTES = 64 * 1024 * 1024
# With fragments written out. These keep planning and validation quick whatever the document.
FIELDS = 10_000
RELATIONS = 300
