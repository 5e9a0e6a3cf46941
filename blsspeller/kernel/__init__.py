"""The parts of the discovery kernel. They are inlined into `_speller.pyx`, which explains them."""
