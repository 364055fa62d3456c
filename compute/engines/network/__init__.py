"""P(S ≥ T) over the tables with given margins, for a statistic S that is a sum of convex cell costs.

The columns are split into a left set, a right set and a bridge, which is the largest. Given its vector of row sums, a
set's share of S is independent of the rest, so each side is a `Level`: a node for each such vector, with the sorted
distinct values of that share. The sides grow a column at a time from the two ends, and are then joined over the
bridge without listing it.

A lower bound on the cost of any set of columns (`spans`) caps what each node must list. Whatever is over a cap is
certainly in the tail. Its probability is summed directly, never taken from 1, so small p-values keep their digits.

With a `grid`, each column's cost is rounded to it. Lists are then short, and the result is a pair of bounds.
"""
