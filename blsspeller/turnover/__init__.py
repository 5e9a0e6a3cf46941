"""Site-aware alignment, with gain and loss of binding sites (MAFIA; Majoros and Ohler 2010)."""
