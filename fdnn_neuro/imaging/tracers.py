"""One name for each tracer, however it is spelled."""

import re

_TRACERS = {
    "AV1451": "av1451 flortaucipir t807 tauvid ftp",
    "AV45": "av45 florbetapir amyvid fbp",
    "FBB": "fbb florbetaben neuraceq",
    "FMM": "fmm flutemetamol vizamyl flute ge067",
    "PIB": "pib pittsburgh",
    "MK6240": "mk6240",
    "PI2620": "pi2620",
    "NAV4694": "nav4694 azd4694 flutafuranol",
    "RO948": "ro948",
    "GTP1": "gtp1",
    "THK5351": "thk5351",
    "UCBJ": "ucbj",
    "PBR28": "pbr28",
    "PK11195": "pk11195",
    "DPA714": "dpa714",
    "FMZ": "fmz flumazenil",
    "RACLOPRIDE": "raclopride",
    "FET": "fet fluoroethyltyrosine",
    "METHIONINE": "methionine",
    "FDOPA": "fdopa fluorodopa",
    "FDG": "fdg fluorodeoxyglucose fludeoxyglucose",
}
_TRACER_BY_ALIAS = {alias: name for name, aliases in _TRACERS.items() for alias in aliases.split()}


def tracer_name(text: str) -> str:
    """Return one spelling for "18FFDG", "[18F]FDG" and "fdg"."""
    bare = re.sub("^(18f|11c|f18|c11)", "", re.sub(r"[\W_]", "", text.casefold()))
    return _TRACER_BY_ALIAS.get(bare, "FDG" if re.search("fluor.*glucose", bare) else bare.upper())


def find_tracer(text: str) -> tuple[str, str]:
    """Return the first known tracer that ``text`` names, or "", and the text without that word."""
    # A word may begin with its isotope and end in a number, as in 18FAV-45; or stand before one.
    word_patterns = (r"(?:18f|11c)?[a-z]+[- ]?\d+", r"ucb-j", r"(?:18f|11c)?[a-z]+")
    for pattern in word_patterns:
        for word in re.finditer(pattern, text, re.IGNORECASE):
            # Among other words, FBP is filtered back projection, and FTP a way to send files.
            if tracer_name(word[0]) in _TRACERS and word[0].upper() not in ("FBP", "FTP"):
                return tracer_name(word[0]), text[: word.start()] + text[word.end() :]
    return "", text


def sole_tracer(text: str) -> str:
    """Return the known tracer that ``text`` names, or "" if it names none or several."""
    found, rest = set(), text.replace("_", " ")
    while (named := find_tracer(rest))[0]:
        found.add(named[0])
        rest = named[1]
    return found.pop() if len(found) == 1 else ""


def is_known_tracer(name: str) -> bool:
    """Whether ``name``, as :func:`tracer_name` spells it, is a tracer that is known here."""
    return name in _TRACERS
