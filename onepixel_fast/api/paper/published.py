"""What the paper prints (arXiv 1710.08864v7), by our name for each network."""

Printed = dict[str, float]

NETWORK_TITLES = {"allconv": "AllConv", "nin": "NiN", "vgg16": "VGG16", "alexnet": "AlexNet"}
MANY_PIXELS = {"allconv": (3,), "nin": (5,), "vgg16": ()}  # Table V's pairs

IV_ACCURACY: Printed = {"allconv": 85.6, "nin": 87.2, "vgg16": 83.3, "alexnet": 57.3}
IV_TARGETED: Printed = {"allconv": 19.82, "nin": 23.15, "vgg16": 16.48}
IV_UNTARGETED: Printed = {"allconv": 68.71, "nin": 71.66, "vgg16": 63.53, "alexnet": 16.04}
IV_CONFIDENCE: Printed = {"allconv": 79.40, "nin": 75.02, "vgg16": 67.67, "alexnet": 22.91}

V_TARGETED: Printed = {"allconv": 40.57, "nin": 44.00}
V_UNTARGETED: Printed = {"allconv": 86.53, "nin": 86.34}
V_CONFIDENCE: Printed = {"allconv": 79.17, "nin": 77.09}

VI_EVALUATIONS: Printed = {"allconv": 16_000, "nin": 12_400, "vgg16": 20_000, "alexnet": 25_600}
VI_DISTORTION: Printed = {"allconv": 123, "nin": 133, "vgg16": 145, "alexnet": 158}

VII_SUCCESS: Printed = {"allconv": 49.70, "nin": 41.72, "vgg16": 15.57}
VII_CONFIDENCE: Printed = {"allconv": 87.73, "nin": 75.83, "vgg16": 59.90}

VIII_TARGETED: Printed = {"allconv": 3.41, "nin": 4.78, "vgg16": 5.63}
VIII_FROM_TARGETED: Printed = {"allconv": 22.67, "nin": 32.00, "vgg16": 30.33}
VIII_TARGETED_CONFIDENCE: Printed = {"allconv": 54.58, "nin": 55.18, "vgg16": 51.19}
VIII_DIRECT: Printed = {"allconv": 22.60, "nin": 35.20, "vgg16": 31.40}
VIII_DIRECT_CONFIDENCE: Printed = {"allconv": 56.57, "nin": 60.08, "vgg16": 53.58}
VIII_TARGETED_IMAGES = 300

# Figures that the paper quotes from others: method, network, success (%), confidence (%), pixels.
IX_QUOTED = (
    ("LSA", "nin", 97.89, 72, 33),
    ("LSA", "vgg16", 97.98, 77, 30),
    ("FGSM", "nin", 93.67, 93, 1024),
    ("FGSM", "vgg16", 90.93, 90, 1024),
)
