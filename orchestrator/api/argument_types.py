from typing import TypedDict


class RunArguments(TypedDict, total=False): ...


class CompareArguments(TypedDict, total=False): ...
