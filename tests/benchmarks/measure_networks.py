"""The figures in docs/networks.md."""

import pettk
from pettk_plugins.networks.accounting import noise_multiplier


def accountants():
    print("σ for 100 epochs at a sampling rate of 0.02, δ = 1e-5")
    for accountant in ("rdp", "zcdp", "advanced", "naive"):
        sigmas = (noise_multiplier(accountant, epsilon, 1e-5, 0.02, 5000) for epsilon in (0.01, 1, 10, 100, 1000))
        print(f"  {accountant:<9}", *(f"{sigma:>11.6g}" for sigma in sigmas))


def private_training():
    print("Breast cancer, mlp")
    for cell in pettk.evaluate(pets=["dp:sgd epsilon=1,3,10"], models=["mlp"], attacks=[], jobs=1).cells:
        if cell.status != "ok":
            print(f"  {cell.pet_label:<19} {cell.reason}")
            continue
        figures = ((name, cell.utility[name]) for name in ("accuracy", "balanced-accuracy", "accuracy-loss"))
        print(
            f"  {cell.pet_label:<19}", *(f"{name} {e.value:.3f} ({e.low:.3f} to {e.high:.3f})" for name, e in figures)
        )


if __name__ == "__main__":
    accountants()
    private_training()
