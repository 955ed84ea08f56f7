"""The base of every typed group of settings."""

from typing import Annotated, Any

from pydantic import BaseModel, BeforeValidator, ConfigDict, Field, model_validator

from symtorch.text import suggest

# What Stable-Baselines3, its zoo and CleanRL call our settings.
_OUR_NAMES = {
    "algo": "experiment",
    "algorithm": "experiment",
    "env_id": "env",
    "gradient_steps": "updates",
    "learning_rate": "lr",
    "learning_starts": "warmup",
    "n_envs": "num_envs",
    "net_arch": "hidden",
    "total_timesteps": "steps",
    "train_freq": "train_every",
}


def _lower(value: Any) -> Any:
    return value.lower() if isinstance(value, str) else value


# Annotates a choice among words, so that `Orbit` means `orbit`.
AnyCase = BeforeValidator(_lower)
Word = Annotated[str, AnyCase]
Share = Annotated[float, Field(ge=0, le=1)]
PositiveShare = Annotated[float, Field(gt=0, le=1)]
Discount = Annotated[float, Field(ge=0, lt=1)]


class Settings(BaseModel):
    """Immutable and validated; an unknown key is an error with a suggestion."""

    model_config = ConfigDict(
        frozen=True, allow_inf_nan=False, coerce_numbers_to_str=True, defer_build=True
    )

    @model_validator(mode="before")
    @classmethod
    def _check_keys(cls, given: Any) -> Any:
        if not isinstance(given, dict):
            return given
        fields = {_lower(key): value for key, value in given.items()}
        if len(fields) < len(given):
            raise ValueError("a key is given twice, in different letter case")
        for key, value in fields.items():
            if key not in cls.model_fields:
                raise ValueError(f"unknown key {key!r}; {cls._hint(key)}")
            # pydantic would take true for the number 1.
            if isinstance(value, bool) and cls.model_fields[key].annotation in (int, float):
                raise ValueError(f"{key} must be a number, not {str(value).lower()}")
        return fields

    @classmethod
    def _hint(cls, key: str) -> str:
        if key == "seed":  # The nearest name would turn seed=3 into three seeds.
            return "list the seeds, as in seeds=[3]"
        places = {
            inner: f"{name}.{inner}"
            for name, field in cls.model_fields.items()
            for inner in getattr(field.annotation, "model_fields", ())
        } | {name: name for name in cls.model_fields}
        if place := places.get(key) or places.get(_OUR_NAMES.get(key, key)):
            return f"did you mean {place!r}?"
        return suggest(key, cls.model_fields)
