"""The shipped models, one folder each as TASK/NAME. Only `clinfer train` writes here."""
