"""The accuracies in docs/differential-privacy.md. Jester's ratings must be in PETTK_DATA."""

import pettk

PET = "input:laplace epsilon=0.01,1,10,100,1000 labels=keep clip=false,true"

if __name__ == "__main__":
    results = pettk.evaluate(
        "jester classes=20", pets=[PET], models=["logistic"], attacks=[], metrics=["accuracy"], jobs=1
    )
    for cell in results.cells:
        accuracy = cell.utility["accuracy"]
        print(f"{cell.pet_label}: {accuracy.value:.3f} ({accuracy.low:.3f} to {accuracy.high:.3f})")
