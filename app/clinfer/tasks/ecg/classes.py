"""The names of what the ECG models answer."""

PAPER_CLASSES = ["normal", "myocardial_infarction", "history_of_mi", "abnormal_heartbeat"]
CLASSES = [*PAPER_CLASSES, "other_abnormal"]
INFARCTION = ["myocardial_infarction", "history_of_mi"]
SUPERCLASSES = ["NORM", "MI", "STTC", "CD", "HYP"]
FINDINGS = [*SUPERCLASSES, "AFIB"]
# The classes as each training set labels them. The default graph has an output for each.
STANDARDS = {"mendeley": PAPER_CLASSES, "ptbxl": CLASSES}
