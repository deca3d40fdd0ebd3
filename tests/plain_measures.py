"""The paper's measures as plain scikit-learn and SciPy calls on one unit or layer. A benchmark uses them too."""

import numpy as np
from scipy import stats
from sklearn.metrics import mutual_info_score
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.svm import LinearSVC


def plain_svm(values, labels, **options):
    return make_pipeline(StandardScaler(), LinearSVC(random_state=0, **options)).fit(values, labels)


def plain_information(unit, labels):
    cells = np.digitize(unit, np.histogram_bin_edges(unit, 10)[1:-1])
    return mutual_info_score(labels, cells) / stats.entropy(np.unique(labels, return_counts=True)[1])


def plain_kind(unit, labels):
    scores = stats.zscore(unit)
    groups = [scores[labels == label] for label in np.unique(labels)]
    if not stats.f_oneway(*groups).pvalue < 0.001:
        return "unmodulated"
    test = stats.tukey_hsd(*groups)
    leads = (np.sign(test.statistic) * (test.pvalue < 0.05)).sum(1)
    high, low = (np.flatnonzero(leads == sign * (len(groups) - 1)) for sign in (1, -1))
    side = len(high) - len(low)
    if len(high) and len(low):
        ranks = stats.ranksums(np.abs(groups[high[0]]), np.abs(groups[low[0]]))
        side = np.sign(ranks.statistic) * (ranks.pvalue < 0.05)
    return {1: "selective (+)", -1: "selective (-)", 0: "complex"}[side]
