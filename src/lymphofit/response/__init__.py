"""Response models: the expected number of cells in each group over time."""

from lymphofit.errors import build_unknown_name_error
from lymphofit.response.cyton2 import CYTON2, CYTON2_NORMAL, CYTON2_PLUS, CYTON2_UNCUT
from lymphofit.response.function import response_model
from lymphofit.response.model import STATES, Parameter, Prior, ResponseModel
from lymphofit.response.parameter_groups import ParameterGroup, Timer
from lymphofit.response.renewal import ADMBP, CYTON

__all__ = [
    "DEFAULT_COMPARISON_MODELS",
    "DEFAULT_MODEL",
    "MODELS",
    "STATES",
    "Parameter",
    "ParameterGroup",
    "Prior",
    "ResponseModel",
    "Timer",
    "find_model",
    "response_model",
]

MODELS: dict[str, ResponseModel] = {
    model.name: model for model in (CYTON2_PLUS, CYTON2, CYTON, ADMBP, CYTON2_NORMAL, CYTON2_UNCUT)
}
DEFAULT_MODEL = CYTON2_PLUS.name
DEFAULT_COMPARISON_MODELS = (CYTON2_PLUS.name, CYTON2.name, CYTON.name, ADMBP.name)


def find_model(model: str | ResponseModel) -> ResponseModel:
    if isinstance(model, ResponseModel):
        return model
    if model.lower() not in MODELS:
        raise build_unknown_name_error("response model", model, MODELS)
    return MODELS[model.lower()]
