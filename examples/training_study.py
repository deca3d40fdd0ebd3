"""From a simulated training study to its changes, and to the rule that explains one of its observers."""

import pixeldrift as pxd

# Six observers at each of three difficulties do a test, nine days of staircases and the test again.
study = pxd.learning_simulate(protocol="real", rule="gain", population="asymmetric", seeds=6, observers=6, lapse=0.02)
trials = study.tables["trials"]

analysis = pxd.learning_analyze(trials, "coherence", group="difficulty")
print(analysis.tables["changes"].query("measure == 'criterion'")[["group", "before", "after", "test", "p"]])

rules = pxd.learning_fit(trials, "coherence", where="participant=asymmetric-gain-medium-1")
print(rules.tables["verdicts"][["participant", "verdict", "probability"]])
# analysis.save("analysis/") would write the tables, the figures and a page.
