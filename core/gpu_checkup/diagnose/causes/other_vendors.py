"""What to tell someone whose text shows a computer without an NVIDIA GPU."""

from gpu_checkup.words import later

# By the clue that shows it: the title, what to do, and a note.
WITHOUT_NVIDIA = {
    "amd": (
        later("This is an AMD GPU, which has no CUDA"),
        later("Follow the program's own instructions for AMD"),
        later("Look for ROCm, DirectML or Vulkan. Failing those, choose the CPU."),
    ),
    "intel": (
        later("This is an Intel GPU, which has no CUDA"),
        later("Follow the program's own instructions for Intel"),
        later("Look for XPU, OpenVINO or Vulkan. Failing those, choose the CPU."),
    ),
    "apple": (
        later("This is a Mac, which has no CUDA"),
        later("Choose the device mps or cpu, or remove the add-on that asks for CUDA"),
        later("Leave PyTorch as it is."),
    ),
    "no-gpu": (
        later("This computer has no NVIDIA GPU"),
        later("Choose the CPU in the program's settings"),
        "",
    ),
    "checkpoint": (
        later("A file that was saved on a GPU is loaded without one"),
        later('Load it with map_location="cpu"'),
        later("If this computer has an NVIDIA GPU, its PyTorch cannot use it: see the other causes."),
    ),
    "notebook": (
        later("This notebook was started without a GPU"),
        later("Choose a GPU runtime, and run it again"),
        later("In Colab, that is under Runtime, Change runtime type."),
    ),
}
