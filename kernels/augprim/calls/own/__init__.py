"""`define`: a user's own op, planned and traced as ours are."""
