"""Reads an approval's subject for the person who decides. It only adds readings, and never changes what is stored."""
