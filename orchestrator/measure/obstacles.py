"""Why a contender cannot run on a host, as far as that is known before anything is built."""

from orchestrator.domain.catalog import Framework
from orchestrator.domain.gpu_code import runs_on
from orchestrator.domain.host import OLDER_VERSION, Gpu, Host
from orchestrator.runtimes import bases
from orchestrator.runtimes.library import Library
from orchestrator.runtimes.recipes import Recipe


def _dotted(version: tuple[int, ...]) -> str:
    return ".".join(map(str, version))


def without_cuda(framework: Framework, host: Host) -> str | None:
    """Why the framework has no CUDA build here. This is checked before a lock is resolved."""
    if host.architecture in framework.gpu_support.no_cuda_on:
        return (
            f"{framework.title}'s packages for {host.architecture} are built without CUDA; use "
            f"--device cpu, or name a build that has it with --python {framework.name}=PYTHON"
        )
    return None


def on_gpu(
    framework: Framework, version: str | None, recipe: Recipe, host: Host, gpu: Gpu
) -> str | None:
    support, capability = framework.gpu_support, _dotted(gpu.capability)
    if gpu.capability < support.least_capability:
        return (
            f"{framework.title} needs compute capability {_dotted(support.least_capability)} or "
            f"later, and the {gpu.name} has {capability}; use --device cpu"
        )
    library = recipe.installation.library if recipe.installation else None
    advice = f"build {framework.title} with an older CUDA" if library else OLDER_VERSION
    if recipe.cuda and (problem := host.cuda_problem(gpu, recipe.cuda, recipe.cudnn, advice)):
        return problem
    if library and library.gpu_code and not runs_on(library.gpu_code, gpu.capability):
        return (
            f"the library has GPU code for {', '.join(library.gpu_code)} only, and the {gpu.name} "
            f"has compute capability {capability}; build {framework.title} on this machine, or "
            f"with CMAKE_CUDA_ARCHITECTURES={capability.replace('.', '')}"
        )
    packaged = support.code.get(host.architecture) if version == framework.version else None
    if packaged and not runs_on(packaged, gpu.capability):
        return (
            f"the package of {framework.title} {version} has no GPU code for the {gpu.name} "
            f"(compute capability {capability}); name another version, or a build that has it "
            f"with --python {framework.name}=PYTHON"
        )
    return None


def in_image(framework: Framework, library: Library, recipe: Recipe, host: Host) -> str | None:
    """Why the user's library cannot run in the image, although it may run on the host itself."""
    outside = f"or measure it outside a container with --local {framework.name}"
    if library.platform and host.architecture and library.platform != host.architecture:
        return (
            f"the library was built for {library.platform}, and workers run on Linux for "
            f"{host.architecture}; build {framework.title} there"
        )
    if library.is_clang:
        return (
            f"the library was built with Clang, and the image has GCC; build it with GCC, {outside}"
        )
    glibc = bases.glibc(recipe.base_image)
    if glibc and library.glibc > glibc:
        return (
            f"the shared library needs glibc {_dotted(library.glibc)}, and the image has "
            f"{_dotted(glibc)}; build it as a static library, name a newer base with "
            f"--base-image {framework.name}=IMAGE, {outside}"
        )
    return None
