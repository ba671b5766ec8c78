"""Random texts that follow a pattern. Only some of them meet its lookarounds."""

from re import _parser

_CATEGORIES = {"CATEGORY_DIGIT": "0123456789", "CATEGORY_SPACE": " \t"}


def samples(pattern, random, count):
    parsed = _parser.parse(pattern)
    return [_sample(parsed, random) for _ in range(count)]


def _sample(parts, random):
    return "".join(_part(str(kind), value, random) for kind, value in parts)


def _part(kind, value, random):
    match kind:
        case "LITERAL":
            return chr(value)
        case "RANGE":
            return chr(random.randint(*value))
        case "IN" if str(value[0][0]) != "NEGATE":
            return _sample([random.choice(value)], random)
        case "IN" | "ANY" | "NOT_LITERAL" | "CATEGORY":
            return random.choice(_CATEGORIES.get(str(value), "aBq37Zk"))
        case "BRANCH":
            return _sample(random.choice(value[1]), random)
        case "SUBPATTERN":
            return _sample(value[3], random)
        case "ASSERT" if value[0] > 0 and random.random() < 0.5:
            return _sample(value[1], random)
        case "MAX_REPEAT" | "MIN_REPEAT" | "POSSESSIVE_REPEAT":
            least, most, repeated = value
            times = random.randint(least, min(most, least + 6))
            return "".join(_sample(repeated, random) for _ in range(times))
    return ""
