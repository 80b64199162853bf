"""The app's names for the library's settings, commands and choices, and its help texts."""

from lymphofit.analyses.assay.settings import STATISTICS
from lymphofit.inference.intervals import METHODS
from lymphofit.labels import Command, Setting, format_cli_label
from lymphofit.measurement.noise import NOISES
from lymphofit.response import MODELS

_COMMAND_LABELS = {
    "app": "the Gates page",
    "assay": "the Assay page",
    "combine": "the Combinations page",
    "compare": "the Compare page",
    "count": "the Generations page",
    "design": "the app",
    "fit": "the Fit page",
    "gate": "“Suggest gates”",
    "sheet": "the Generations page",
    "study": "the Groups or Doses page",
}
_SETTING_LABELS = {
    "adjust": "the command line",
    "beta": "beta in a settings.toml",
    "by": "“Column of groups”",
    "channels": "“Marker”",
    "condition": "the ticks on Counts",
    "control": "the menu of controls",
    "design": "the design",
    "dose": "the choice of doses",
    "dye": "“Division dye”",
    "gate": "“Gate that holds the cells”",
    "factor": "“Columns to keep apart”",
    "gates": "the Gates page",
    "generation0": "the tab “Generation 0”",
    "generation0_alone": "the tab “Generation 0”",
    "ignore": "“Columns to pool across”",
    "insist": "“Count peaks that are barely separate”",
    "last_generation": "“Last generation”",
    "last_pooled": "Yes at “The last generation holds later ones”",
    "matrix": "the command line",
    "min_dye_low": "“Least % dye-low above background”",
    "min_stimulation_index": "“Least stimulation index”",
    "model": "the model",
    "paired": "Yes at “The same donors in every group”",
    "ratio_to": "“Reference to divide by”",
    "starts": "random starts",
    "statistic": "“Primary statistic”",
    "subsets": "“Subsets to follow by generation”",
    "unit": "“Column of donors, mice or experiments”",
    "viability": "“Viability stain”",
    "whole_wells": "tick “Every cell of each well was acquired”",
    "within": "“Separately within each”",
}
# For a setting whose value is False or empty.
_DISABLED_LABELS = {
    "adjust": "no tick at “Allow for days and batches”",
    "compensate": "no tick at “Apply the files' compensation”",
    "last_pooled": "No at “The last generation holds later ones”",
    "paired": "No at “The same donors in every group”",
    "share_n0": "Unticking “Share n0”",
}
_NOISE_LABELS = {
    "3f": "3F: measured from your replicates (recommended)",
    "ssr": "Least squares: the same for every count",
    "lvs": "LVS: variance in proportion to the count",
    "lognormal": "Log-normal: the same percentage for every count",
    "lvs-scaled": "LVS, with the proportion fitted",
}
_INTERVAL_LABELS = {
    "default": "Profile likelihood (recommended)",
    "profile": "The same, with a plot for each parameter",
    "wald": "Symmetric approximation",
    "bootstrap": "Bootstrap (slow)",
    "wells": "Resampled wells, as published (too narrow)",
    "none": "None",
}
SLIDERS_HELP = (
    "Move a slider to see what it does. Fit needs no starting values, and holds only those that "
    "you lock."
)
RULES_HELP = (
    "Fit: let the data decide. Bound: fit between two limits. Lock: hold at the value shown. The "
    "first menu is for all conditions. The second overrules it “here”, in the condition that the "
    "sliders show. Share: fit one value for all conditions."
)
FIT_TERMS = {
    "3F": "The default noise model. It measures from your replicates how scatter grows with the "
    "count, and also allows for the model's own error, whose size is kappa.",
    "95% interval": "The range of values that the data allow. Quote it with the estimate.",
    "Starts": "The search begins from many random values. If several end on the same best fit, it "
    "is unlikely that a better one was missed.",
    "Converged": "The search came to rest. This alone does not show that the model suits the data.",
    "Destiny": "The point at which cells stop dividing.",
    "AICc and BIC": "Scores of misfit with a charge for every parameter. Lower is better.",
    "ε (epsilon)": "The variance between wells that is assumed where no cells are expected.",
}
PEAK_TERMS = {
    "Mode, antimode": "A peak of the histogram, and the bottom of the valley between two peaks.",
    "Unimodal": "One peak on both the log and the linear axis.",
    "Bimodal": "Two peaks on both axes. Multimodal is more than two.",
    "Log-only": "Two peaks on the log axis but one on the linear axis. Linear-only is the reverse.",
    "Borderline": "The events do not settle how many peaks there are.",
    "Components": "The bell-shaped curves that add up to the fit. They need not be populations.",
    "Resamples": "Random redraws of the events, which show whether the verdict could be chance.",
}
ASSAY_TERMS = {
    "Dye-low": "The percentage of the cells present that have divided.",
    "Precursor frequency": "The percentage of the starting cells that divided: FlowJo's % divided.",
    "Division index": "The mean number of divisions of all starting cells.",
    "Proliferation index": "The mean number of divisions of the starting cells that divided.",
    "% suppression": "100 × (1 − division index / that of the same donor's control).",
    "Stimulation index": "% dye-low over that of the same donor's unstimulated wells.",
    "95% CI": FIT_TERMS["95% interval"],
}
STATISTIC_CHOICES = {name: statistic.label.capitalize() for name, statistic in STATISTICS.items()}
# A choice with no label of the app's appears under the library's title.
MODEL_CHOICES = {name: model.title for name, model in MODELS.items()}
NOISE_CHOICES = {name: _NOISE_LABELS.get(name, noise.title) for name, noise in NOISES.items()}
INTERVAL_CHOICES = {name: _INTERVAL_LABELS.get(name, title) for name, title in METHODS.items()}


def format_app_label(reference: Setting | Command) -> str:
    """Return the control or page for `reference`, or its command-line form if the app has none."""
    match reference:
        case Command(name):
            label = _COMMAND_LABELS.get(name)
        case Setting(name, False | []):
            label = _DISABLED_LABELS.get(name)
        case Setting("model", str(model)) if model in MODELS:
            label = f"the model {MODELS[model].title}"
        case Setting("unit" | "within" as name, str(column)):
            label = f"{_SETTING_LABELS[name]} set to {column}"
        case Setting(name):
            label = _SETTING_LABELS.get(name)
    return label or format_cli_label(reference)
