// CUDA 13 libraries that compute nothing, one for each value of LIBRARY. ONNX Runtime's own CUDA provider loads them,
// places nodes, allocates and launches. Every result is zero. Functions that are not here return success.
#include <stdint.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>

#define ADD(counter, amount) __atomic_add_fetch(&null_##counter, amount, __ATOMIC_RELAXED)
#define HANDLE(name) int name(void **handle) { *handle = calloc(1, 128); return 0; }

// Tests read and set these through ctypes.
#if LIBRARY != 0
extern
#endif
long null_sent, null_returned, null_launches, null_plans, null_full_products, null_tf32_products, null_held,
    null_limit, null_refusals, null_unsupported, null_cards;

#if LIBRARY == 0  // the runtime

enum { OUT_OF_MEMORY = 2, BAD_LAUNCH = 9, NO_KERNEL_IMAGE = 209 };
enum { TO_DEVICE = 1, TO_HOST = 2 };
enum { PAGE = 4096 };
typedef struct { unsigned x, y, z; } Sizes;

static const size_t MEMORY = 80L << 30;
static __thread int last_error;
static __thread Sizes next_grid, next_block;

__attribute__((constructor)) static void begin(void) { null_limit = MEMORY; null_cards = 1; }

int cudaGetDeviceCount(int *count) { *count = 1; return 0; }
int cudaGetDevice(int *device) { *device = 0; return 0; }
int cudaRuntimeGetVersion(int *version) { *version = 13000; return 0; }
int cudaDriverGetVersion(int *version) { *version = 13000; return 0; }
int cudaMemGetInfo(size_t *left, size_t *total) { *left = *total = MEMORY; return 0; }

// An H100, by the offsets of cudaDeviceProp's fields.
int cudaGetDeviceProperties(char *properties, int device) {
#define AT(type, offset) ((type *)(properties + offset))
    memset(properties, 0, 1008);
    strcpy(properties, "Null");
    *AT(size_t, 288) = MEMORY;                           // totalGlobalMem
    *AT(size_t, 296) = 48 << 10;                         // sharedMemPerBlock
    *AT(int, 308) = 32;                                  // warpSize
    *AT(int, 320) = 1024;                                // maxThreadsPerBlock
    *AT(Sizes, 324) = (Sizes){1024, 1024, 64};           // maxThreadsDim
    *AT(Sizes, 336) = (Sizes){INT32_MAX, 65535, 65535};  // maxGridSize
    *AT(int, 360) = 9;                                   // major
    *AT(int, 384) = 132;                                 // multiProcessorCount
    *AT(int, 604) = 2048;                                // maxThreadsPerMultiProcessor
    *AT(size_t, 624) = *AT(size_t, 672) = 227 << 10;     // sharedMemPerMultiprocessor, sharedMemPerBlockOptin
    return 0;
}

int cudaDeviceGetAttribute(int *value, int attribute, int device) {
    enum { WARP = 10, MULTIPROCESSORS = 16, MAJOR = 75, MINOR = 76 };
    *value = attribute == WARP ? 32 : attribute == MULTIPROCESSORS ? 132 : attribute == MAJOR ? 9
        : attribute == MINOR ? 0 : 1024;
    return 0;
}

// Device memory is address space that nothing touches. The page before it holds its size.
int cudaMalloc(void **memory, size_t size) {
    if (ADD(held, size) > null_limit) {
        ADD(held, -size);
        ADD(refusals, 1);
        *memory = NULL;
        return last_error = OUT_OF_MEMORY;
    }
    char *start = mmap(NULL, PAGE + size, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0);
    *(size_t *)start = size;
    *memory = start + PAGE;
    return 0;
}

int cudaFree(char *memory) {
    if (memory) {
        size_t size = *(size_t *)(memory - PAGE);
        ADD(held, -size);
        munmap(memory - PAGE, PAGE + size);
    }
    return 0;
}

int cudaMallocHost(void **memory, size_t size) { return posix_memalign(memory, 256, size); }
int cudaHostAlloc(void **memory, size_t size, unsigned flags) { return cudaMallocHost(memory, size); }
int cudaFreeHost(void *memory) { free(memory); return 0; }

int cudaMemcpy(void *to, const void *from, size_t size, int direction) {
    if (direction == TO_DEVICE) ADD(sent, size);
    if (direction == TO_HOST) { ADD(returned, size); memset(to, 0, size); }
    return 0;
}
int cudaMemcpyAsync(void *to, const void *from, size_t size, int direction) {
    return cudaMemcpy(to, from, size, direction);
}

HANDLE(cudaStreamCreate) HANDLE(cudaStreamCreateWithFlags) HANDLE(cudaStreamCreateWithPriority)
HANDLE(cudaEventCreate) HANDLE(cudaEventCreateWithFlags)
int cudaStreamIsCapturing(void *stream, int *status) { *status = 0; return 0; }
int cudaLaunchHostFunc(void *stream, void (*function)(void *), void *data) { function(data); return 0; }

int cudaPeekAtLastError(void) { return last_error; }
int cudaGetLastError(void) { int error = last_error; last_error = 0; return error; }
const char *cudaGetErrorString(int error) {
    return error == NO_KERNEL_IMAGE ? "no kernel image is available for execution on the device"
        : error == OUT_OF_MEMORY ? "out of memory" : "invalid configuration argument";
}
const char *cudaGetErrorName(int error) {
    return error == NO_KERNEL_IMAGE ? "cudaErrorNoKernelImageForDevice"
        : error == OUT_OF_MEMORY ? "cudaErrorMemoryAllocation" : "cudaErrorInvalidConfiguration";
}

void **__cudaRegisterFatBinary(void *binary) { static void *handle; return &handle; }
int __cudaPushCallConfiguration(Sizes grid, Sizes block) { next_grid = grid; next_block = block; return 0; }
int __cudaPopCallConfiguration(Sizes *grid, Sizes *block, size_t *shared, void **stream) {
    *grid = next_grid; *block = next_block; *shared = 0; *stream = NULL;
    return 0;
}

// It refuses the sizes that a card would.
int cudaLaunchKernel(void *kernel, Sizes grid, Sizes block) {
    ADD(launches, 1);
    if (null_unsupported) return last_error = NO_KERNEL_IMAGE;
    int fits = grid.x && grid.y && grid.z && grid.x <= INT32_MAX && grid.y <= 65535 && grid.z <= 65535
        && block.x && block.x * block.y * block.z <= 1024;
    return fits ? 0 : (last_error = BAD_LAUNCH);
}
int __cudaLaunchKernel(void *kernel, Sizes grid, Sizes block) { return cudaLaunchKernel(kernel, grid, block); }

#elif LIBRARY == 1  // the driver

int cuInit(unsigned flags) { return null_cards ? 0 : 100; }
int cuDeviceGetCount(int *count) { *count = null_cards; return 0; }

#elif LIBRARY == 2  // cuBLAS. A handle holds its math mode

enum { TF32 = 3 };
#define PRODUCT(name) \
    int name(int *handle) { *handle == TF32 ? ADD(tf32_products, 1) : ADD(full_products, 1); return 0; }

HANDLE(cublasCreate_v2)
int cublasSetMathMode(int *handle, int mode) { *handle = mode; return 0; }
int cublasGetMathMode(int *handle, int *mode) { *mode = *handle; return 0; }
PRODUCT(cublasSgemm_v2) PRODUCT(cublasSgemmBatched) PRODUCT(cublasSgemmStridedBatched)

#elif LIBRARY == 3  // cuBLASLt

HANDLE(cublasLtCreate)

#elif LIBRARY == 4  // cuDNN, which offers one engine for every convolution

typedef struct { int kind, rank, sizes[8], strides[8]; } Descriptor;

size_t cudnnGetVersion(void) { return 91500; }
const char *cudnnGetErrorString(int error) { return "null"; }
void cudnnGetLastErrorString(char *text) { *text = 0; }
HANDLE(cudnnCreate) HANDLE(cudnnCreateActivationDescriptor) HANDLE(cudnnCreateConvolutionDescriptor)
HANDLE(cudnnCreateFilterDescriptor) HANDLE(cudnnCreateLRNDescriptor) HANDLE(cudnnCreatePoolingDescriptor)
HANDLE(cudnnCreateReduceTensorDescriptor) HANDLE(cudnnCreateTensorDescriptor)

int cudnnBackendCreateDescriptor(int kind, Descriptor **made) {
    *made = calloc(1, sizeof **made);
    (*made)->kind = kind;
    return 0;
}
int cudnnBackendDestroyDescriptor(Descriptor *descriptor) { free(descriptor); return 0; }
int cudnnBackendFinalize(Descriptor *descriptor) {
    enum { HEURISTICS = 4 };
    if (descriptor->kind == HEURISTICS) ADD(plans, 1);
    return 0;
}
int cudnnBackendGetAttribute(Descriptor *descriptor, int name, int type, long wanted, long *count, void *out) {
    enum { RESULTS = 202, CHOICES = 302, KNOBS = 1302, INT64 = 3, DESCRIPTOR = 15, MODE = 23 };
    if (count) *count = name != CHOICES && name != KNOBS && (name == RESULTS || type == DESCRIPTOR || type == INT64);
    if (wanted && out && type == INT64) *(long *)out = 0;
    if (wanted && out && type == MODE) *(int *)out = 0;
    return 0;
}

int cudnnSetTensorNdDescriptor(Descriptor *tensor, int type, int rank, int *sizes, int *strides) {
    enum { NOT_SUPPORTED = 3000 };
    if (rank > 8) return NOT_SUPPORTED;
    tensor->rank = rank;
    memcpy(tensor->sizes, sizes, rank * sizeof(int));
    memcpy(tensor->strides, strides, rank * sizeof(int));
    return 0;
}
int cudnnGetTensorNdDescriptor(Descriptor *tensor, int wanted, int *type, int *rank, int *sizes, int *strides) {
    *type = 0;
    *rank = tensor->rank;
    memcpy(sizes, tensor->sizes, tensor->rank * sizeof(int));
    memcpy(strides, tensor->strides, tensor->rank * sizeof(int));
    return 0;
}
int cudnnGetReductionIndicesSize(void *handle, void *how, void *in, void *out, size_t *size) { return *size = 0; }
int cudnnGetReductionWorkspaceSize(void *handle, void *how, void *in, void *out, size_t *size) { return *size = 0; }

#endif
