"""The measured path: the best fixed path for all that was heard of it.

    minimise  Σ |D - X w|² / N(t, f)  +  Σ |w_g|² / v_g

N is the noise at each moment and frequency. The second sum is the reweighted group penalty of the
group-sparse filters, with a variance v for each group g: a few milliseconds of the path in one
band. Both are learned from the fit, so w is the posterior mean of an empirical Bayes model, and
the posterior variance is its stated error.
"""
