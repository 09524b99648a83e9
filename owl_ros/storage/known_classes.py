"""A profile's known classes: which they are, whether they can change, and who scores them."""

from collections.abc import Sequence

from owl_ros.errors import RequestError, SettingError
from owl_ros.learning.known.examples import Examples
from owl_ros.learning.known.never_learn import NeverLearn
from owl_ros.learning.memory.names import clean_name, refuse_reserved
from owl_ros.settings import BY_NAME_ONLY, OBJECTS_ONLY
from owl_ros.settings_base import Settings
from owl_ros.vision.text.encoder import TextEncoder
from owl_ros.vision.text.words import name_key

MAX_CLASSES = 1000  # In the `classes` setting


class KnownClasses:
    """The fixed classes of a profile for frames mode. The subclasses are those of objects mode."""

    is_editable = False  # Whether `choose` takes a class list

    def __init__(self, examples: Examples) -> None:
        self._examples = examples

    def check(self, settings: Settings) -> None:
        """Raises SettingError for a setting that these classes would ignore, or cannot follow."""
        _refuse(settings, OBJECTS_ONLY, "mode:=objects, and this is frames")

    def initial(self, names: Sequence[str]) -> tuple[str, ...]:
        """The known classes for the `classes` setting. If that is empty, the profile's own."""
        return self.choose(names) if names else self._examples.names

    def choose(self, names: Sequence[str]) -> tuple[str, ...]:
        """An operator's class list, cleaned. Raises if the profile cannot find these classes."""
        raise RequestError(
            "this profile's classes are fixed, and `owl fit --from` adds to them. "
            "The built-in profile of mode:=objects finds any by name."
        )

    def scored(self, in_use: Sequence[str]) -> tuple[str, ...]:
        """The class of each column of known scores. `in_use` is the memory's list of known classes.

        A fixed profile ignores that list, and scores its own classes.
        """
        return self._examples.names

    def queried(self, in_use: Sequence[str]) -> tuple[str, ...]:
        """The classes that the extractor is told to find. In frames mode it is told nothing."""
        return ()

    def never_learn(self, names: Sequence[str]) -> NeverLearn:
        """The filter for the `never_learn` setting."""
        return NeverLearn(names, self._examples)


class DetectorClasses(KnownClasses):
    """The fixed classes of a detector that was trained on them."""

    def check(self, settings: Settings) -> None:
        why = "This one is a trained detector, and `owl fit --from` adds to its classes."
        _refuse(settings, BY_NAME_ONLY, f"the built-in objects profile. {why}")

    def queried(self, in_use: Sequence[str]) -> tuple[str, ...]:
        return self.scored(in_use)

    def never_learn(self, names: Sequence[str]) -> NeverLearn:
        return NeverLearn(names, self._examples, marked=True)


class OpenVocabularyClasses(DetectorClasses):
    """The classes of a detector that finds any class by name. The profile's are only a default."""

    is_editable = True

    def __init__(self, examples: Examples, text: TextEncoder) -> None:
        super().__init__(examples)
        self._text = text

    def check(self, settings: Settings) -> None:
        for name in getattr(settings, "never_learn", ()):
            self._text.check(name)

    def choose(self, names: Sequence[str]) -> tuple[str, ...]:
        """The names, cleaned and checked. Of two spellings of one name, the first counts."""
        if not 0 < len(names) <= MAX_CLASSES:
            raise RequestError(
                f"the class list has {len(names)} names. It takes 1 to {MAX_CLASSES}."
            )
        classes: dict[str, str] = {}
        for name in map(clean_name, names):
            refuse_reserved(name)
            self._text.check(name)
            classes.setdefault(name_key(name), name)
        return tuple(classes.values())

    def scored(self, in_use: Sequence[str]) -> tuple[str, ...]:
        return tuple(in_use)

    def never_learn(self, names: Sequence[str]) -> NeverLearn:
        return NeverLearn(names, self._examples, marked=True, by_name=True)


def _refuse(settings: Settings, names: Sequence[str], owner: str) -> None:
    """Raises SettingError if one of the named settings is set. `owner` is what they are for."""
    if given := [name for name in names if getattr(settings, name, None)]:
        raise SettingError(f"{given[0]} is a setting of {owner}")
