"""What agents see, and how they compare: saliency, video, figures and reports."""

import lazy_loader

# The public names stand in __init__.pyi and load on first use, so `--help` needs no torch.
__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)
