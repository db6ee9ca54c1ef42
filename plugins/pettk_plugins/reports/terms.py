"""The terms that the report and the manual share."""

TERMS = {
    "PET": "A privacy-enhancing technology: a way to protect a table or a model, such as adding noise, blurring values "
    "into ranges, or making synthetic rows.",
    "choice": "One PET at one setting, with one model. The JSON calls it a cell.",
    "panel": "The choices that are compared when you name no PET: a few settings of every family.",
    "baseline": "A model that is trained on the real rows with no PET. A choice's cost is stated against the best one.",
    "release": "The protected table that is handed over.",
    "round": "One random split of the people into members and held-out people. Every choice gets the same rounds.",
    "screened": "Measured in two rounds only, which were enough to leave the choice out. Its utility is rough, and its "
    "risk is only a lower bound.",
    "member": "Someone whose row a model or a release was made from. Held-out people are the control: what can be "
    "learnt about them too is knowledge of people in general, and no leak.",
    "risk": "How well an attacker tells members from held-out people: the share of members that they flag, less the "
    "share of the others that they flag. 0 is a guess and 1 is certainty. Shown a member or an outsider at even odds, "
    "an attacker with a risk of 0.1 is right 55 times in 100. One attack's own figure is called its advantage.",
    "model risk and table risk": "The risk from someone who gets only the model, and from someone who gets the table. "
    "Where both are handed over, the higher counts. The real table has a risk of 1, or less where rows are alike.",
    "the attacker": "Someone who knows every candidate's real row, the method, and its results in other rounds, and "
    "who has what is handed over. They do not know who is a member. Most real attackers know less.",
    "risk limit": "The most risk that you accept, set with --max-risk. A risk is within it only if the upper end of "
    "its interval is. The default of 0.15 allows an attacker at most about 58 right guesses in 100. It is a policy "
    "that you may change, and no legal standard.",
    "interval": "The range in which a figure lies with 95% confidence, given the luck of which people are in the "
    "table and of how they were split.",
    "picked out (TPR at 1% FPR)": "The share of members that an attacker finds while wrongly flagging only 1% of other "
    "people. A guess finds 1%. It shows whether a few people can be picked out with confidence, which an average "
    "hides.",
    "hidden value (inference)": "The risk that a hidden value is revealed: how much more often an attacker guesses it "
    "for members than for held-out people.",
    "utility": "What the result is worth: for a model, how well it predicts real held-out rows; for a table, how well "
    "analyses of it carry over to those rows.",
    "tie": "A choice that qualifies and is almost as useful as the most useful one. Among ties, the fairer and safer "
    "is recommended.",
    "frontier": "The choices that no other beats in both risk and utility.",
    "differential privacy (DP)": "A proof that the result would have been nearly the same without any one person. It "
    "holds against every attack, including future ones, within its caveats. A method that has one is called private.",
    "ε (epsilon)": "The strength of a DP guarantee: replacing one row or person can make any result at most e^ε times "
    "as likely. Lower is stronger. 1 is strong, 10 is weak, and far above 10 the proof says next to nothing. Some "
    "methods count one row added or removed, and their ε is doubled to be shown on this scale. The ε of several "
    "releases add up.",
    "δ (delta)": "The chance that the promise of ε fails. It should be far below one in the number of people.",
    "k-anonymity": "At least k rows, or people, share each combination of quasi-identifiers. It puts no bound on what "
    "an attacker learns. l-diversity and t-closeness add conditions on the sensitive values in each such group.",
    "quasi-identifier": "A column that an outsider may know, such as age or postcode.",
    "caveat": "Something that a guarantee does not cover.",
    "set aside": "Said of a column that no PET or model gets, such as a name or an identifier.",
    "schema": "A file in which you declare what is public about the table, such as each column's kind and domain.",
    "domain": "The values that a column can take: the bounds of a number, or the list of its categories.",
    "step": "Something that is done to the rows before or after a PET, such as blanking rare values.",
    "side file": "The JSON file that is written beside a release or a model, and says how it was made and what it "
    "promises.",
}
_NOT_IN_AN_AUDIT = ("choice", "panel", "baseline", "round", "screened", "tie", "frontier", "step")
_IN_AN_AUDIT = {
    "the attacker": "Someone who knows every training and held-out row, and has what was audited. They do not know "
    "which rows it was made from."
}


def terms_for(*, audit: bool) -> dict[str, str]:
    """An audit has one split, which the user made, and nothing to choose from."""
    if not audit:
        return TERMS
    return {term: about for term, about in (TERMS | _IN_AN_AUDIT).items() if term not in _NOT_IN_AN_AUDIT}
