"""The vocabulary: frozen values that every other package passes around."""
