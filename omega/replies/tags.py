"""The word classes. Each is one character, so that a clause is a string that patterns can match.

The files in `lexicon/` list the words of each class under its name, in lower case.
"""

# Boundaries. None may be a character that is special in a pattern.
STOP = ";"
QUERY = "%"
LINE = "/"
BULLET = "#"
COMMA = ","
COLON = ":"
AND = "&"
BUT = "!"

# Grammar.
JOINED = "_"  # a later word of a phrase, whose first word carries the class
FUNCTION = "f"
ADVERB = "d"
NOT = "n"
SUBORDINATOR = "s"  # opens a clause that only sets the scene: once, if, in order to
FINITE = "b"  # is, has, should: marks a clause as a statement
PERFECT = "p"  # has been
WILL = "l"
FUTURE = "j"  # a future whose subject is not the speaker: it'll, saldrá, будет
SPEAKER = "i"
I_AM = "m"
WE_ARE = "u"
CLITIC = "k"
ARTICLE = "c"  # Spanish; shows that the word before it is a verb: "abro el"
WH = "h"

# Manners.
ACK = "a"
ASSENT = "o"  # answers a yes/no question, and merely acknowledges anything else
YES_NO = "y"
COURTESY = "C"  # opens a sentence of thanks, apology, sympathy or restatement
OFFER = "O"

# Work that is still owed.
PROMISE = "P"
PROMISE_OR_NOUN = "U"  # aviso: a promise only after a clitic or a time word
FIRST_PERSON = "q"  # сведу: a promise when it opens a clause with no other verb
PLAN = "Z"
DEFERRAL = "L"  # says that the result will come later
STALL = "S"  # a deferral, but not after a content word: "on it" against "it depends on it"
PROGRESS = "G"
HAND_OFF = "H"
DIRECTIVE = "J"
LOOK = "z"
LOOKING = "w"
SOON = "T"
NOW = "N"
DATE = "t"
EFFORT = "e"  # how hard, long or important the work is
TASK = "r"  # a name for the work, or for its result
ALSO = "A"

# Endings other than an answer.
REFUSAL = "R"
NOT_FOUND = "Y"
ASKING = "Q"
DONE = "D"

# Substance.
WORD = "x"
DATUM = "9"  # a number, name in code, path, quotation or code block
GERUND = "g"
PAST = "v"
FINDING = "F"
TROUBLE = "E"
EDITED = "W"
RAN = "X"
SENT = "M"
LOOKED = "V"

ACTED = EDITED + RAN + SENT
VERB = FINITE + PERFECT + PAST + ACTED + LOOKED + FINDING
CONTENT = WORD + DATUM + GERUND + PAST + TROUBLE + DATE + LOOK + PROMISE_OR_NOUN + NOT_FOUND
BOUNDARY = STOP + QUERY + LINE + BULLET + COMMA + COLON + AND + BUT
