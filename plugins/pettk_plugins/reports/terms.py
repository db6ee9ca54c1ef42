"""The terms that the report and the manual share."""

import inspect

from pettk.api import installed

TERMS = {
    "PET": "A privacy-enhancing technology: a way to protect a table or a model, such as adding noise, blurring values "
    "into ranges, or making synthetic rows.",
    "choice": "One PET at one setting, with one model. The JSON calls it a cell.",
    "release": "The protected table that is handed over.",
    "round": "One random split of the people into members and held-out people. Every choice gets the same rounds.",
    "member": "Someone whose row a model or a release was made from. Held-out people are the control: what can be "
    "learnt about them too is knowledge of people in general, and no leak.",
    "risk": "How well the best attack tells members from held-out people: the share of members that it flags, less the "
    "share of the others that it flags. 0 is a guess and 1 is certainty. Shown a member or an outsider at even odds, "
    "an attacker with a risk of 0.1 is right 55 times in 100.",
    "model risk and table risk": "The risk to someone who gets only the model, and to someone who gets the table. "
    "Where both are handed over, a choice's risk is the higher. The real table has a risk of 1, or less where rows "
    "are alike.",
    "the attacker": "Someone who knows every candidate's real row, the method, and its results in other rounds, and "
    "who has what is handed over. They do not know who is a member. Most real attackers know less.",
    "risk limit": "The most risk that you accept, set with --max-risk. A choice is within it only if the upper end of "
    "its interval is. The default of 0.15 allows an attacker at most about 58 right guesses in 100. It is a policy "
    "that you may change, and no legal standard.",
    "interval": "The range in which a figure lies with 95% confidence, given the luck of which people are in the "
    "table and of the rounds.",
    "TPR at 1% FPR": "The share of members that an attacker finds while wrongly flagging 1% of other people. A guess "
    "finds 0.01. It shows whether a few people can be picked out with confidence, which an average hides.",
    "inference": "How much more often an attacker guesses a hidden value for members than for held-out people.",
    "utility": "What a choice is worth: for a model, how well it predicts real held-out rows; for a table, how well "
    "analyses of it carry over to those rows.",
    "frontier": "The choices that no other beats in both risk and utility.",
    "differential privacy (DP)": "A proof that the result would have been nearly the same without any one person. It "
    "holds against every attack, including future ones, within its caveats.",
    "ε (epsilon)": "The strength of a DP guarantee: one person can make any result at most e^ε times as likely. Lower "
    "is stronger. 1 is strong, 10 is weak, and far above 10 the proof says next to nothing. The ε of several "
    "releases add up.",
    "δ (delta)": "The chance that the promise of ε fails. It should be far below one in the number of people.",
    "k-anonymity": "At least k rows, or people, share each combination of quasi-identifiers. It puts no bound on what "
    "an attacker learns. l-diversity and t-closeness add conditions on the sensitive values in each such group.",
    "quasi-identifier": "A column that an outsider may know, such as age or postcode.",
    "caveat": "Something that a guarantee does not cover.",
}


def meaning(kind: str, name: str) -> str:
    """The first paragraph of a component's help, if its plugin is installed here."""
    docs = (inspect.getdoc(one) or "" for one in installed(kind) if one.name == name.partition(" ")[0])
    return " ".join(next(docs, "").partition("\n\n")[0].split())
