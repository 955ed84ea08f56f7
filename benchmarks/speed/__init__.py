"""Time symtorch beside its peers, or beside code written by hand."""
