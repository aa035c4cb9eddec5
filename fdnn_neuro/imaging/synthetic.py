"""The mark of simulated data."""

# It stands in the header of a phantom scan, so that results from it are labelled wherever it goes.
SYNTHETIC_MARK = "synthetic phantom"
