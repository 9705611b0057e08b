// The sixteen layers. The first seven are Inception-v4's. Averages exclude padding, and window 0 means the whole plane.
//
// The last six numbers are a reference: the best peer's time over the floor's, in NCHW F32, F16, QU8 and NHWC F32, F16,
// QU8. They were taken on one Zen 5 core, among oneDNN 3.13, XNNPACK and ncnn of mid-2026, ONNX Runtime 1.26,
// OpenVINO 2026.4 and PyTorch 2.13, each by its fastest variant.
//
// clang-format off
// height, width, channels, type, window, stride, padding
{147, 147,   64, Max,      3, 2, 0, {3.7, 6.5, 9.9, 1.5, 2.9, 3.6}},
{ 71,  71,  192, Max,      3, 2, 0, {3.5, 6.5,  10, 1.6, 2.4, 2.8}},
{ 35,  35,  384, Average,  3, 1, 1, {4.6,  13,  58, 2.2,  10,  10}},
{ 35,  35,  384, Max,      3, 2, 0, {4.3, 7.0,  16, 1.6, 2.5, 4.2}},
{ 17,  17, 1024, Average,  3, 1, 1, {4.8,  16,  80, 1.9,  11,  14}},
{ 17,  17, 1024, Max,      3, 2, 0, {4.1,  11,  12, 1.6, 3.5, 3.1}},
{  8,   8, 1536, Average,  3, 1, 1, {8.9,  26,  73, 2.7,  21,  10}},
{112, 112,   64, Max,      3, 2, 1, {3.9, 6.4,  13, 1.6, 2.8, 4.9}},
{224, 224,   64, Max,      2, 2, 0, {1.4, 7.6, 9.6, 1.1, 2.6, 3.1}},
{ 56,  56,  128, Average,  2, 2, 0, {4.0,  11,  70, 1.2, 5.5, 7.2}},
{  7,   7, 2048, Average,  0, 1, 0, {3.4, 5.0,  17, 1.4, 3.2, 3.4}},
{ 13,  13, 1000, Average,  0, 1, 0, {2.4, 2.6, 5.7, 1.3, 1.9, 2.7}},
{ 20,  20,  256, Max,      5, 1, 2, { 14,  38,  41, 8.8,  33,  20}},
{ 19,  19,  512, Max,     13, 1, 6, { 26, 107, 209,  31, 122, 109}},
{ 28,  28,  192, Max,      3, 1, 1, {5.8,  17,  20, 2.8,  11,  12}},
{480, 640,    3, Average,  2, 2, 0, {5.8,  15, 152, 3.1,  28, 145}},
// clang-format on
