"""Pick one value among the proposals, with a calibrated confidence."""
