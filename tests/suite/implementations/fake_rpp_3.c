/* RPP 3's interface: the functions of fake_rpp.c in their new form, and those that came after 2.0, in U8. */
#define UNIFIED
#include "fake_rpp.c"

enum { INCOMPATIBLE_BACKEND = -27 };
typedef struct { int left, top, right, bottom; } Ltrb;

int nv12_on_host; /* RPP itself converts NV12 on the GPU only */

#define CLAMP(v, low, high) fmin(fmax(v, low), high)
#define CORNER (src + AT(s, rois[n].y, rois[n].x))
#define WINDOW(size) for (int i = -(int)size / 2; i <= (int)size / 2; i++) for (int j = -(int)size / 2; j <= (int)size / 2; j++)
#define PIXEL (src + AT(s, rois[n].y + y, rois[n].x + x) - c * s->c_step)

/* The value of that rank in the window. */
static int ranked(const uint8_t *corner, const Desc *d, Roi roi, int x, int y, int size, int rank) {
    int counts[256] = {0}, level = 0;
    WINDOW(size) counts[tap(corner, d, roi, x + j, y + i)]++;
    while ((rank -= counts[level]) >= 0) level++;
    return level;
}
IMAGE(median_filter, uint32_t size BORDER) { MAP(ranked(CORNER, s, rois[n], x, y, size, size * size / 2)); }

/* These two kept their host function, and the plain name is the GPU's. */
#define MORPHOLOGY(name, rank) \
    int rppt_##name(void) { return INCOMPATIBLE_BACKEND; } \
    int rppt_##name##_host(uint8_t *src, Desc *s, uint8_t *dst, Desc *d, uint32_t size, Roi *rois, int roi_type, Handle *handle) { \
        int backend = 0; \
        MAP(ranked(CORNER, s, rois[n], x, y, size, rank)); \
    }
MORPHOLOGY(erode, 0)
MORPHOLOGY(dilate, size * size - 1)

static double relief(const uint8_t *corner, const Desc *d, Roi roi, int x, int y, int size) {
    double sum = 0;
    WINDOW(size) sum += (i != j ? -i - j : i <= 0 ? 1 - i : -1 - i) * tap(corner, d, roi, x + j, y + i);
    return sum;
}
IMAGE(emboss, float *strength, uint32_t size BORDER) { MAP(rint(fmin(strength[n], 2) * relief(CORNER, s, rois[n], x, y, size))); }

static double gradient(const uint8_t *corner, const Desc *d, Roi roi, int x, int y, int type) {
    double across = 0, down = 0, luma[] = {0.299, 0.587, 0.114};
    WINDOW(3) {
        double grey = 0;
        for (uint32_t c = 0; c < d->c; c++) grey += (d->c == 3 ? luma[c] : 1) * tap(corner + c * d->c_step, d, roi, x + j, y + i);
        across += j * (2 - abs(i)) * rint(grey);
        down += i * (2 - abs(j)) * rint(grey);
    }
    return type == 0 ? across : type == 1 ? down : hypot(across, down);
}
IMAGE(sobel_filter, uint32_t type, uint32_t size) {
    REQUIRE(size == 3 && (s->c == 1 || (s->h == d->h && s->w == d->w)));
    MAP(rint(gradient(CORNER, s, rois[n], x, y, type)));
}

typedef struct { double value, chroma, sextant; } Hexagon;
static Hexagon hexagon(const uint8_t *pixel, const Desc *d) {
    double r = pixel[0], g = pixel[d->c_step], b = pixel[2 * d->c_step], top = fmax(r, fmax(g, b)), chroma = top - fmin(r, fmin(g, b));
    double sextant = !chroma ? 0 : top == r ? (g - b) / chroma : top == g ? 2 + (b - r) / chroma : 4 + (r - g) / chroma;
    return (Hexagon){top, chroma, fmod(sextant + 6, 6)};
}
static double twisted(Hexagon h, int c, double degrees, double gain) {
    double k = fmod(5 - 2 * c + h.sextant + fmod(degrees, 360) / 60 + 6, 6);
    return h.value - fmin(h.chroma * gain, h.value) * CLAMP(fmin(k, 4 - k), 0, 1);
}
IMAGE(hue, float *hue) { MAP(rint(twisted(hexagon(PIXEL, s), c, hue[n], 1))); }
IMAGE(saturation, float *gain) { MAP(rint(twisted(hexagon(PIXEL, s), c, 0, gain[n]))); }

/* Of grey pictures. */
static double snowed(double v, double gain, double threshold, int dark) {
    if (dark && v <= 100) v *= 2.5 - 0.015 * v;
    return v <= 85 + 127.5 * threshold ? gain * v : v;
}
IMAGE(snow, float *gain, float *threshold, int *dark) { MAP(rint(snowed(v, gain[n], threshold[n], dark[n]))); }
IMAGE(tone_map, float *gamma) { MAP(rint(255 * pow(v / (255.0 + v), 1 / gamma[n]))); }

static double equalized(const uint8_t *corner, const Desc *d, Roi roi, int v) {
    int darkest = 255, at_darkest = 0, at_most = 0, total = roi.w * roi.h;
    for (int i = 0; i < total; i++) {
        int level = corner[i / roi.w * d->h_step + i % roi.w];
        if (level < darkest) darkest = level, at_darkest = 0;
        at_darkest += level == darkest;
        at_most += level <= v;
    }
    return at_darkest == total ? v : 255.0 * (at_most - at_darkest) / (total - at_darkest);
}
#define PLAIN_IMAGE(name) FUNCTION(name, uint8_t *src, Desc *s, uint8_t *dst, Desc *d, Roi *rois, int roi_type)
PLAIN_IMAGE(histogram_equalize) { MAP(rint(equalized(CORNER, s, rois[n], v))); }

static int bulged(const uint8_t *corner, const Desc *d, Roi roi, int x, int y) {
    double u = 2.0 * x / roi.w - 1, v = 2.0 * y / roi.h - 1, r = hypot(u, v);
    if (r >= 1) return 0;
    double f = r ? (r + 1 - sqrt(1 - r * r)) / (2 * r) : 0;
    int column = floor((1 + f * u) * roi.w / 2 + 0.5), row = floor((1 + f * v) * roi.h / 2 + 0.5);
    return column < roi.w && row < roi.h ? tap(corner, d, roi, column, row) : 0;
}
PLAIN_IMAGE(fisheye) { MAP(bulged(CORNER, s, rois[n], x, y)); }

IMAGE(posterize, uint8_t *bits) { MAP(v >> (8 - bits[n]) << (8 - bits[n])); }
IMAGE(solarize, float *threshold) { MAP(v >= round(255 * threshold[n]) ? 255 - v : v); }
IMAGE(channel_dropout, uint8_t *keep) { MAP(keep[n * s->c + c] * v); }

/* The last box that holds the pixel, or -1. */
static int box_at(const Ltrb *boxes, int count, int x, int y) {
    while (count-- && !(x >= boxes[count].left && x <= boxes[count].right && y >= boxes[count].top && y <= boxes[count].bottom));
    return count;
}
#define BOX(room, count) box_at(boxes + n * room, count, rois[n].x + x, rois[n].y + y)
IMAGE(coarse_dropout, Ltrb *boxes, uint32_t *counts, uint32_t room) { MAP(BOX(room, counts[n]) < 0 ? v : 0); }
IMAGE(cutout_dropout, Ltrb *boxes, uint8_t *colors, uint32_t *counts) {
    uint32_t room = 0;
    for (uint32_t n = 0; n < s->n; n++) room = fmax(room, counts[n]);
    MAP(BOX(room, counts[n]) < 0 ? v : colors[(n * room + BOX(room, counts[n])) * s->c + c]);
}
IMAGE(grid_dropout, Ltrb *boxes, uint32_t count, uint32_t widest, uint32_t tallest) {
    uint32_t width = 0, height = 0;
    for (Ltrb *box = boxes; box < boxes + s->n * count; box++)
        width = fmax(width, box->right - box->left + 1), height = fmax(height, box->bottom - box->top + 1);
    REQUIRE(width == widest && height == tallest);
    MAP(BOX(count, count) < 0 ? v : 0);
}
IMAGE(random_erase, Ltrb *boxes, uint8_t *noise) {
    MAP(BOX(1, 1) < 0 ? v : noise[((rois[n].y + y + n) % 255 * 255 + (rois[n].x + x) % 255) * s->c + c]);
}

/* The weights are those of the chroma rows from 2 above to 2 below, for an even row and then for an odd one. */
#define FROM_NV12(name, ...) \
    FUNCTION(name, uint8_t *luma, uint8_t *chroma, Desc *s, uint8_t *dst, Desc *d, uint32_t luma_pitch, uint32_t chroma_pitch, \
             uint32_t pitch, uint32_t width, uint32_t height, int standard, int range) { \
        REQUIRE(!backend && s->type == U8 && d->type == U8 && (range == 0 || range == 2)); \
        if (!nv12_on_host) return INCOMPATIBLE_BACKEND; \
        double weights[] = {__VA_ARGS__}; \
        double kr = (double[]){0.2126, [4] = 0.3, 0.299, 0.299, 0.212, [9] = 0.2627}[standard]; \
        double kb = (double[]){0.0722, [4] = 0.11, 0.114, 0.114, 0.087, [9] = 0.0593}[standard]; \
        for (int y = 0; y < (int)height; y++) for (uint32_t x = 0; x < width; x++) { \
            double l = luma[y * luma_pitch + x], uv[2] = {0}; \
            for (int i = 0; i < 5; i++) for (int c = 0; c < 2; c++) \
                uv[c] += weights[y % 2 * 5 + i] * (chroma[(int)CLAMP(y / 2 + i - 2, 0, height / 2 - 1) * chroma_pitch + x / 2 * 2 + c] - 128); \
            if (!range) l = (l - 16) * 255 / 219, uv[0] *= 255 / 224.0, uv[1] *= 255 / 224.0; \
            double r = l + 2 * (1 - kr) * uv[1], b = l + 2 * (1 - kb) * uv[0], rgb[] = {r, (l - kr * r - kb * b) / (1 - kr - kb), b}; \
            for (int c = 0; c < 3; c++) dst[y * pitch + 3 * x + c] = CLAMP(rint(rgb[c]), 0, 255); \
        } \
        return 0; \
    }
FROM_NV12(yuv_to_rgb, 0, 0, 1, 0, 0, 0, 0, 1, 0, 0)
FROM_NV12(yuv_to_rgb_linear_v, 0, 0.5, 0.5, 0, 0, 0, 0, 1, 0, 0)
FROM_NV12(yuv_to_rgb_cubic_v, -9 / 320., 77 / 320., 279 / 320., -27 / 320., 0, 0, -27 / 320., 279 / 320., 77 / 320., -9 / 320.)

#define CLIPS(value) \
    REQUIRE(!backend && s->type == F32 && s->n == handle->samples); \
    for (uint32_t n = 0; n < s->n; n++) for (int t = 0; t < lengths[n]; t++) dst[n * d->n_step + t] = src[n * s->n_step + t] value; \
    return 0
FUNCTION(audio_tensor_add_tensor, float *src, float *terms, Desc *s, float *dst, Desc *d, int *lengths) { CLIPS(+ terms[n]); }
FUNCTION(audio_tensor_mul_scalar, float *src, float factor, Desc *s, float *dst, Desc *d, int *lengths) { CLIPS(* factor); }

static double operand(const void *values, const Generic *g, const uint32_t *boxes, const Generic *d, uint32_t at) {
    size_t rank = g->rank - 1, n = at / d->steps[0], i = n * g->steps[0];
    for (size_t axis = 1; axis <= rank; axis++)
        i += at / d->steps[axis] % d->sizes[axis] % boxes[(2 * n + 1) * rank + axis - 1] * g->steps[axis];
    switch (g->type) {
    case U8: return ((uint8_t *)values)[i];
    case I8: return ((int8_t *)values)[i];
    case U16: return ((uint16_t *)values)[i];
    case I16: return ((int16_t *)values)[i];
    case U32: return ((uint32_t *)values)[i];
    case I32: return ((int32_t *)values)[i];
    default: return ((float *)values)[i];
    }
}
#define OPERATOR(name, of_floats, of_integers) \
    FUNCTION(tensor_##name##_tensor, void *src1, void *src2, Generic *s1, Generic *s2, void *dst, Generic *d, int same_shapes, \
             uint32_t *boxes1, uint32_t *boxes2) { \
        REQUIRE(!backend && s1->type == s2->type && same_shapes == !memcmp(s1->sizes, s2->sizes, sizeof s1->sizes)); \
        if (d->type == F16) return NOT_IMPLEMENTED; \
        size_t bytes = d->type == U8 || d->type == I8 ? 1 : d->type == U16 || d->type == I16 ? 2 : 4; \
        for (uint32_t at = 0; at < d->sizes[0] * d->steps[0]; at++) { \
            double x = operand(src1, s1, boxes1, d, at), y = operand(src2, s2, boxes2, d, at); \
            if (d->type == F32) ((float *)dst)[at] = of_floats; \
            else memcpy((char *)dst + at * bytes, &(uint64_t){(uint64_t)(int64_t)x of_integers (uint64_t)(int64_t)y}, bytes); \
        } \
        return 0; \
    }
OPERATOR(and, NAN, &)
OPERATOR(or, NAN, |)
OPERATOR(xor, NAN, ^)
OPERATOR(add, x + y, +)
OPERATOR(subtract, x - y, -)
OPERATOR(multiply, x * y, *)
OPERATOR(divide, x / y, /)
