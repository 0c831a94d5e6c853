"""The generated wrapper class, its field layers and selections."""
