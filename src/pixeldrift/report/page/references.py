"""The works that a page's methods cite."""

from dataclasses import dataclass
from typing import final


@final
@dataclass(frozen=True)
class Reference:
    """`authors` are "Surname, Initials", parted by semicolons. `source` is a journal or, with no volume, a book."""

    authors: str
    year: int
    title: str
    source: str
    volume: str
    pages: str
    doi: str

    @property
    def _names(self) -> list[str]:
        return self.authors.split("; ")

    @property
    def citation(self) -> str:
        """As in running text, such as "Brown & Heathcote, 2008"."""
        first, *others = (name.partition(",")[0] for name in self._names)
        return f"{first}{' et al.' if others[1:] else ''.join(f' & {name}' for name in others)}, {self.year}"

    def __str__(self) -> str:
        *others, last = self._names
        names = f"{', '.join(others)}, & {last}" if others else last
        place = ", ".join(filter(None, [self.source, self.volume, self.pages.replace("-", "\N{EN DASH}")]))
        return f"{names} ({self.year}). {self.title}. {place}."

    @property
    def bibtex(self) -> str:
        fields = {
            "author": " and ".join(self._names),
            "year": self.year,
            "title": f"{{{self.title}}}",
            "journal" if self.volume else "booktitle": self.source.replace("&", r"\&"),
            "volume": self.volume,
            "pages": self.pages.replace("-", "--"),
            "doi": self.doi,
        }
        key = f"{self.authors.partition(',')[0].lower()}{self.year}"
        lines = "".join(f"  {name} = {{{value}}},\n" for name, value in fields.items() if value)
        return f"@{'article' if self.volume else 'incollection'}{{{key},\n{lines}}}\n"


# fmt: off
REFERENCES = {
    "vam": Reference(
        "Jaffe, P. I.; Santiago-Reyes, G. X.; Schafer, R. J.; Bissett, P. G.; Poldrack, R. A.", 2025,
        "An image-computable model of speeded decision-making", "eLife", "13", "RP98351", "10.7554/eLife.98351",
    ),
    "asymmetry": Reference(
        "Laamerad, P.; Awada, A.; Pack, C. C.; Bakhtiari, S.", 2024,
        "Asymmetric stimulus representations bias visual perceptual learning",
        "Journal of Vision", "24", "10", "10.1167/jov.24.1.10",
    ),
    "lba": Reference(
        "Brown, S. D.; Heathcote, A.", 2008,
        "The simplest complete model of choice response time: Linear ballistic accumulation",
        "Cognitive Psychology", "57", "153-178", "10.1016/j.cogpsych.2007.12.002",
    ),
    "ddm": Reference(
        "Ratcliff, R.", 1978, "A theory of memory retrieval",
        "Psychological Review", "85", "59-108", "10.1037/0033-295X.85.2.59",
    ),
    "dmc": Reference(
        "Ulrich, R.; Schröter, H.; Leuthold, H.; Birngruber, T.", 2015,
        "Automatic and controlled stimulus processing in conflict tasks: Superimposed diffusion processes and delta "
        "functions", "Cognitive Psychology", "78", "148-174", "10.1016/j.cogpsych.2015.02.005",
    ),
    "rdm": Reference(
        "Tillman, G.; Van Zandt, T.; Logan, G. D.", 2020,
        "Sequential sampling models without random between-trial variability: The racing diffusion model of speeded "
        "decision making", "Psychonomic Bulletin & Review", "27", "911-936", "10.3758/s13423-020-01719-6",
    ),
    "lca": Reference(
        "Usher, M.; McClelland, J. L.", 2001,
        "The time course of perceptual choice: The leaky, competing accumulator model",
        "Psychological Review", "108", "550-592", "10.1037/0033-295X.108.3.550",
    ),
    "hmc": Reference(
        "Neal, R. M.", 2011, "MCMC using Hamiltonian dynamics",
        "Handbook of Markov Chain Monte Carlo", "", "113-162", "10.1201/b10905-6",
    ),
    "coresets": Reference(
        "Campbell, T.; Broderick, T.", 2019, "Automated scalable Bayesian inference via Hilbert coresets",
        "Journal of Machine Learning Research", "20", "1-38", "10.48550/arXiv.1710.05053",
    ),
    "r_hat": Reference(
        "Vehtari, A.; Gelman, A.; Simpson, D.; Carpenter, B.; Bürkner, P.-C.", 2021,
        "Rank-normalization, folding, and localization: An improved R-hat for assessing convergence of MCMC",
        "Bayesian Analysis", "16", "667-718", "10.1214/20-BA1221",
    ),
    "lkj": Reference(
        "Lewandowski, D.; Kurowicka, D.; Joe, H.", 2009,
        "Generating random correlation matrices based on vines and extended onion method",
        "Journal of Multivariate Analysis", "100", "1989-2001", "10.1016/j.jmva.2009.04.008",
    ),
    "loo": Reference(
        "Vehtari, A.; Gelman, A.; Gabry, J.", 2017,
        "Practical Bayesian model evaluation using leave-one-out cross-validation and WAIC",
        "Statistics and Computing", "27", "1413-1432", "10.1007/s11222-016-9696-4",
    ),
    "resnet": Reference(
        "He, K.; Zhang, X.; Ren, S.; Sun, J.", 2016, "Deep residual learning for image recognition",
        "IEEE Conference on Computer Vision and Pattern Recognition", "", "770-778", "10.1109/CVPR.2016.90",
    ),
    "motion": Reference(
        "Adelson, E. H.; Bergen, J. R.", 1985, "Spatiotemporal energy models for the perception of motion",
        "Journal of the Optical Society of America A", "2", "284-299", "10.1364/JOSAA.2.000284",
    ),
    "psychometric": Reference(
        "Wichmann, F. A.; Hill, N. J.", 2001, "The psychometric function: I. Fitting, sampling, and goodness of fit",
        "Perception & Psychophysics", "63", "1293-1313", "10.3758/BF03194544",
    ),
}
# fmt: on
