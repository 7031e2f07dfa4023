"""How to get the CUDA edition of packages for which no table of builds is kept."""

from gpu_checkup.words import later

# By variant: the title, what to do, and a note.
EDITIONS = {
    "opencv": (
        "OpenCV",
        later("Build OpenCV with WITH_CUDA=ON, OPENCV_DNN_CUDA=ON and your GPU's CUDA_ARCH_BIN"),
        later(
            "The opencv-python packages have no CUDA, and must be removed first. The DNN module needs cuDNN, "
            "and no CUDA_ARCH_BIN below 5.3."
        ),
    ),
    "mmcv": (
        "MMCV",
        later("Replace it with the edition that holds GPU code: mmcv-full before 2.0, mmcv from then on"),
        later("Uninstall it first. `mim install` chooses the wheel for your torch and CUDA."),
    ),
    "lightgbm": (
        "LightGBM",
        later("Install LightGBM again from source, with CUDA or OpenCL switched on"),
        later("Give pip --no-binary lightgbm -C cmake.define.USE_CUDA=ON, or USE_GPU=ON for device=gpu."),
    ),
    "dlib": (
        "dlib",
        later("Install the CUDA Toolkit and cuDNN, then build dlib again"),
        later("Give pip --no-cache-dir and --force-reinstall, or it uses its earlier build."),
    ),
    "faiss": (
        "Faiss",
        later("Remove faiss-cpu, and install the GPU build"),
        later("That is faiss-gpu on conda-forge, or faiss-gpu-cu12 on PyPI for Linux."),
    ),
    "paddle": (
        "PaddlePaddle",
        later("Remove paddlepaddle, and install paddlepaddle-gpu"),
        later("`gpu-checkup advise paddlepaddle-gpu` gives the command."),
    ),
    "dgl": ("DGL", later("Replace it with the CUDA build from DGL's own index"), ""),
    "extension": (
        later("An extension of PyTorch"),
        later("Build the extension again, with CUDA_HOME set to a toolkit of PyTorch's CUDA version"),
        later(
            "Delete its build folder first. Where no GPU is visible, as in docker build, set FORCE_CUDA=1."
        ),
    ),
}
