/* A few functions with RPP's host interface. Each checks what it is told, and finds values only by the descriptors.
   It is that of 2.0, unless WITH_BORDER makes it that of 2.2, or UNIFIED that of 3. */
#include <math.h>
#include <signal.h>
#include <stdbool.h>
#include <stdint.h>
#include <stdlib.h>
#include <string.h>

enum { U8, F32, F16, I8, I16, U16, I32, U32 };
enum { NCHW, NHWC, NCDHW, NDHWC };
enum { ERROR = -1, NOT_IMPLEMENTED = -6 };
#define REQUIRE(condition) if (!(condition)) return ERROR

typedef struct { size_t rank; uint32_t offset; int type; uint32_t n, c, h, w, n_step, c_step, h_step, w_step; int layout; } Desc;
typedef struct { size_t rank; uint32_t offset; int type; uint32_t sizes[5], steps[5]; int layout; } Generic;
typedef struct { int x, y, w, h; } Roi;
typedef struct { int x, y, z, w, h, d; } Box;
typedef struct { size_t samples; uint32_t threads; } Handle;

#ifdef UNIFIED
#define WITH_BORDER
#define FUNCTION(name, ...) int rppt_##name(__VA_ARGS__, Handle *handle, int backend)
#else
#define FUNCTION(name, ...) int rppt_##name##_host(__VA_ARGS__, Handle *handle)
static const int backend = 0;
#endif
#ifdef WITH_BORDER
#define BORDER , int border
#else
#define BORDER
static const int border = 1;
#endif

int calls, handles, most_threads;

int rppCreate(Handle **handle, size_t samples, uint32_t threads, void *stream, int backend) {
    REQUIRE(samples && threads && !stream && !backend);
    *handle = malloc(sizeof(Handle));
    **handle = (Handle){samples, threads};
    if ((int)threads > most_threads) most_threads = threads;
    handles++;
    return 0;
}
int rppSetBatchSize(Handle *handle, size_t samples) { handle->samples = samples; return 0; }
int rppDestroy(Handle *handle, int backend) { free(handle); handles--; return backend; }

static bool is_sound(const Desc *d, const Handle *handle) {
    bool packed = d->layout == NHWC && d->c_step == 1 && d->w_step == d->c && d->h_step == d->w * d->c;
    bool planar = d->layout == NCHW && d->w_step == 1 && d->h_step == d->w && d->c_step == d->h * d->w;
    return (packed || planar) && d->rank == 4 && !d->offset && d->w % 8 == 0 && d->n == handle->samples
        && d->n_step == d->c * d->h * d->w;
}

#define AT(d, y, x) (n * d->n_step + c * d->c_step + (y) * d->h_step + (x) * d->w_step)
/* Like a vector loop, it writes one pixel past the end of each row. */
#define MAP(value) \
    calls++; \
    REQUIRE(is_sound(s, handle) && is_sound(d, handle) && roi_type == 1 && !backend); \
    if (s->type != U8) return NOT_IMPLEMENTED; \
    for (uint32_t n = 0; n < s->n; n++) for (uint32_t c = 0; c < d->c; c++) \
        for (int y = 0; y < rois[n].h; y++) for (int x = 0; x <= rois[n].w; x++) { \
            uint8_t v = src[AT(s, rois[n].y + y, rois[n].x + x)]; \
            dst[AT(d, y, x)] = fmin(fmax(value, 0), 255); \
        } \
    return 0
#define IMAGE(name, ...) FUNCTION(name, uint8_t *src, Desc *s, uint8_t *dst, Desc *d, __VA_ARGS__, Roi *rois, int roi_type)

/* The nearest value in the ROI. */
static int tap(const uint8_t *corner, const Desc *d, Roi roi, int x, int y) {
    return corner[(int)fmin(fmax(y, 0), roi.h - 1) * d->h_step + (int)fmin(fmax(x, 0), roi.w - 1) * d->w_step];
}

/* A border other than 0 is black. */
static double box_mean(const uint8_t *corner, const Desc *d, Roi roi, int x, int y, int size, int border) {
    double sum = 0;
    for (int row = y - size / 2; row <= y + size / 2; row++) for (int column = x - size / 2; column <= x + size / 2; column++)
        if (!border || (row >= 0 && row < roi.h && column >= 0 && column < roi.w)) sum += tap(corner, d, roi, column, row);
    return sum / (size * size);
}

IMAGE(brightness, float *alpha, float *beta) { MAP(rint(alpha[n] * v + beta[n])); }
IMAGE(lut, uint8_t *table) { MAP(table[v]); }
IMAGE(box_filter, uint32_t size BORDER) { MAP(0 * v + rint(box_mean(src + AT(s, rois[n].y, rois[n].x), s, rois[n], x, y, size, border))); }
IMAGE(gaussian_filter, float *std_dev, uint32_t size BORDER) { MAP(v); }  /* near, but no filter */
IMAGE(rotate, float *angle, int interpolation) { MAP(v); }                /* right for an angle of 0 */
IMAGE(gamma_correction, float *gamma) { MAP(gamma[n] * v); }              /* wrong, and known to be */
IMAGE(vignette, float *intensity) { MAP(intensity[n] * v); }              /* wrong, and not known to be */
IMAGE(exposure, float *factor) { raise(SIGKILL); MAP(factor[n] * v); }
IMAGE(contrast, float *factor, float *center) { src[0] ^= 1; MAP(rint((v - center[n]) * factor[n] + center[n])); }

FUNCTION(add_scalar, float *src, Generic *s, float *dst, Generic *d, float *add, Box *boxes, int type) {
    REQUIRE(!backend && s->rank == 5 && s->type == F32 && s->layout == d->layout && type == 1 && s->sizes[0] == handle->samples);
    int channel = s->layout == NDHWC ? 4 : 1, depth = s->layout == NDHWC ? 1 : 2;
#define VOXEL(g, z, y, x) (n * g->steps[0] + c * g->steps[channel] + (z) * g->steps[depth] + (y) * g->steps[depth + 1] + (x) * g->steps[depth + 2])
    for (uint32_t n = 0; n < s->sizes[0]; n++) for (uint32_t c = 0; c < s->sizes[channel]; c++) {
        Box b = boxes[n];
        for (int z = 0; z < b.d; z++) for (int y = 0; y < b.h; y++) for (int x = 0; x < b.w; x++)
            dst[VOXEL(d, z, y, x)] = src[VOXEL(s, b.z + z, b.y + y, b.x + x)] + add[n];
    }
    return 0;
}

FUNCTION(down_mixing, float *src, Desc *s, float *dst, Desc *d, int *sides, bool normalize) {
    REQUIRE(!backend && s->type == F32 && s->n == handle->samples);
    for (uint32_t n = 0; n < s->n; n++) for (int t = 0, channels = sides[2 * n + 1]; t < sides[2 * n]; t++) {
        double sum = 0;
        for (int c = 0; c < channels; c++) sum += src[n * s->n_step + t * channels + c];
        dst[n * d->n_step + t] = sum / channels;
    }
    return 0;
}

FUNCTION(log1p, int16_t *src, Generic *s, float *dst, Generic *d, uint32_t *boxes) {
    REQUIRE(!backend && s->type == I16 && d->type == F32 && s->sizes[0] == handle->samples);
    for (size_t axis = 0, rank = s->rank - 1; axis < rank; axis++)
        REQUIRE(!boxes[axis] && boxes[rank + axis] == s->sizes[axis + 1]);
    for (uint32_t i = 0; i < s->sizes[0] * s->steps[0]; i++) dst[i] = log1p(abs(src[i]));
    return 0;
}
