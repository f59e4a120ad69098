using real = float;
struct Ends { const real *x; float4 *out; };
extern __shared__ __align__(16) char all[];
#line 7 "k.cu"
extern "C" { __global__ void __launch_bounds__(32) k(Ends ends, unsigned int n) {
    static __shared__ real kept[2][3], *p;
    ends.out->x = (unsigned long)*ends.x; /*
k.cu:9:1: error: 'tex1D' was not declared
*/ } }
int main() { k<<<1, 32>>>({}, '"'); }
