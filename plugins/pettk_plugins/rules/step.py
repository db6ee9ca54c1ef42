"""The step `rules`."""

from dataclasses import dataclass

from numpy.random import Generator

from pettk.api import PET, Budget, Guarantee, Prepared, Step, Table


@dataclass(frozen=True, kw_only=True)
class Rules(Step):
    """Keeps the table's rules in a synthesizer's rows. Under DP, only those that the schema declares."""

    name = "rules"
    default = True
    order = 80
    keeps_dp = each_table = True
    effort = (0.015, 0.005)

    def serves(self, pet: PET, guarantee: Guarantee) -> bool:
        return pet.synthesizes

    def prepare(self, train: Table, pet: PET, guarantee: Guarantee, budget: Budget, rng: Generator) -> Prepared:
        from pettk_kernels.histories import tied
        from pettk_plugins.rules.finding import rules_of
        from pettk_plugins.rules.kinds import Hours, Implication, Order, Weekdays
        from pettk_plugins.rules.reparameterization import reparameterized

        look = guarantee.kind != "dp"
        # A rule in doubt is kept by chance, so that no one person decides whether a release keeps it. The first
        # few who break it change nothing, since one release without the rule would prove that they are there.
        rules = rules_of(train, find=look, doubt=rng.uniform(1 / 3, 1))
        # A synthesizer of whole people follows each real column from one of their rows to the next.
        intact = pet.links_rows and train.has_histories
        if intact and look:
            # A swap among columns that time ties would break more than it mends. The synthesizer keeps their order.
            fixed = tied(train)
            moving = (rule for rule in rules if isinstance(rule, Hours | Implication | Order | Weekdays))
            lost = [rule for rule in moving if fixed.keys() >= {*rule.names} and not all(map(fixed.get, rule.names))]
            rules = [rule for rule in rules if rule in train.rules or rule not in lost]
        table, plan = reparameterized(train, rules, rng, look=look, intact=intact)
        return Prepared(table, state=plan)

    def finish(self, release: Table, prepared: Prepared, rng: Generator) -> Table:
        from pettk_plugins.rules.repair import restored

        return restored(release, prepared.state, rng)
