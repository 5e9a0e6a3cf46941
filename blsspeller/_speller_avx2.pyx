"""The speller again, compiled for AVX2. It is imported only where the processor has that."""

include "_speller.pyx"
