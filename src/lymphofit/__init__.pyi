from .counts import read_counts as read_counts
from .errors import InputError as InputError
from .events import read_events as read_events
from .events import read_gates as read_gates
from .generations import cohort as cohort
from .generations import count as count
from .generations import raw_experiment as raw_experiment
from .inference.comparison import compare as compare
from .inference.example import example_counts as example_counts
from .inference.fitting import fit as fit
from .inference.likelihood import LogLikelihood as LogLikelihood
from .inference.result import FitResult as FitResult
from .inference.result import load as load
from .inference.settings import Settings as Settings
from .inference.simulation import predict as predict
from .inference.simulation import simulate as simulate
from .measurement.variance import variance as variance
from .modes import check_modes as check_modes
from .report.cohort import cohort_report as cohort_report
from .report.comparison import comparison_report as comparison_report
from .report.count import count_report as count_report
from .report.fit import fit_report as fit_report
from .report.modes import modes_report as modes_report
from .report.variance import variance_report as variance_report
from .response import Parameter as Parameter
from .response import response_model as response_model

__version__: str
