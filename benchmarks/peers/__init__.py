"""The engines that Loom is compared with, one module each."""
