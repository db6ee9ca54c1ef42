"""The figures in docs/networks.md. Pima is read from PETTK_DATA."""

import numpy as np
from harness import data_file

import pettk
from pettk_plugins.networks.accounting import noise_multiplier

NOISES = ("laplace", "gaussian", "exponential-noise", "geometric-noise", "poisson-noise")
RATES = "0.0001,0.0005,0.001,0.005,0.01,0.05,0.1,0.5"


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


def gradient_noise():
    results = pettk.evaluate(
        data_file("pima.csv"),
        target="Outcome",
        pets=[f"gradient:{noise}" for noise in NOISES],
        models=[f"mlp:funnel learning_rate={RATES}"],
        attacks=[],
        train_fraction=0.7,
        jobs=1,
    )
    print(f"Pima, 70/30, mlp:funnel: mean accuracy over the rates; majority class {results.data.majority_accuracy:.3f}")
    for pet in dict.fromkeys(cell.pet for cell in results.cells):
        accuracies = [cell.utility["accuracy"].value for cell in results.cells if cell.pet == pet]
        print(f"  {pet:<27} {np.mean(accuracies):.3f}  by rate:", *(f"{accuracy:.3f}" for accuracy in accuracies))


if __name__ == "__main__":
    accountants()
    private_training()
    gradient_noise()
