"""The sizes of the workloads of models.py, for lockstep and its peers alike."""

BATCH = {"dcn": 1024, "dlrm": 1024, "convolution": 128, "attention": 128}

# Criteo's columns, with the layers of the DCN-v2 and DLRM papers' code.
NUMBERS, FIELDS, IDS, WIDTH = 13, 26, 100_000, 16
CROSSES, BOTTOM, TOP = 3, [512, 256, 64, WIDTH], [512, 256]

# One transformer block over a history.
ITEMS, HISTORY, ITEM_WIDTH, HEADS = 10_000, 50, 64, 4
