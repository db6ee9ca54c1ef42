"""What sort of thing a column holds, by what most people have in it and by its header."""

import re
from collections.abc import Sequence

from pettk.api import header_words

_BY_CELLS = {
    "email": r"[^@\s]+@[^@\s]+\.\w+",
    "url": r"(https?://|www\.)\S+",
    "uuid": r"[0-9a-fA-F]{8}(-[0-9a-fA-F]{4}){3}-[0-9a-fA-F]{12}",
    "ip": r"(\d{1,3}\.){3}\d{1,3}",
    "ssn": r"\d{3}-\d\d-\d{4}",
    "date": r"(19|20)\d\d-[01]\d-[0-3]\d([ T]\d\d:.*)?",
    "phone": r"\+\d[\d ().-]{8,}|\(?\d{3}\)?[ .-]\d{3}[ .-]\d{4}",
}
_BY_HEADER = {
    "phone": r"phone|\b(fax|tel|mobile?|cell|handy)\b|t[eé]l[eé]f",
    "postcode": r"post(al)? ?code|\b(zip|zipcode|plz|cep)\b",
    "key": r"\b(id|identifier|key|no|nr|num|number|code|ref)$",
    "email": r"\be? ?mail\b",
    "user_name": r"user ?name|\b(login|handle|nick ?name)\b",
    "first_name": r"\b((first|given|middle|fore|f|vor) ?name|pr[eé]nom)\b",
    "last_name": r"\b((last|sur|family|maiden|l|nach) ?name|apellidos?|cognome|nazwisko)\b",
    "company": r"\b(company|employer|firma?|organi[sz]ation|business|supplier|vendor)\b",
    "city": r"\b(city|town|ville|stadt|ort|ciudad)\b",
    "state": r"\b(state|province|county|region)\b",
    "country": r"\b(country|pays|land)\b",
    "street_address": r"addr|adres|\b(street|strasse|straße|direcci[oó]n)\b",
    "name": r"name\b|\b(nom|nombre|naam|nome)\b",
}
_NUMBERED = ("phone", "postcode", "key")


def sort_of(name: str, examples: Sequence[str], fewest: int) -> str:
    """`examples` has one cell for each person who has any. Fewer than `fewest` of them decide nothing."""
    sample = sorted(examples)[:: len(examples) // 1000 + 1]

    def mostly(pattern: str) -> bool:
        matches = sum(len(cell) < 200 and bool(re.fullmatch(pattern, cell)) for cell in sample)
        return matches >= fewest and matches > len(sample) / 2

    header = header_words(name)
    headed = next((sort for sort, pattern in _BY_HEADER.items() if re.search(pattern, header)), None)
    if seen := next((sort for sort, pattern in _BY_CELLS.items() if mostly(pattern)), None):
        return seen
    if headed and (headed in _NUMBERED or not mostly(r"[\d.-]+")):
        return headed
    if mostly(r"\d+\w? [^\W\d]+ .+"):
        return "street_address"
    if mostly(r"\S*\d\S*|[A-Z\d]+([ -][A-Z\d]*\d[A-Z\d]*)+|[A-Z]{5,}"):
        return "key"
    return "name" if mostly(r"[A-ZÀ-Þ]\S+( [A-ZÀ-Þ]\S*){1,2}") else "text" if len(examples) >= fewest else "key"
