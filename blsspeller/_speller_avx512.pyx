"""The speller again, compiled for AVX-512. It is imported only where the processor has that."""

include "_speller.pyx"
