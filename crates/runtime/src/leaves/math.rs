//! Floating-point functions. HotSpot's are nearly always correctly rounded, and so must these be to give its answers.
//! The C library's are, but for the three that come from `pxfm`.

macro_rules! functions {
    ($($name:ident($($argument:ident),*): $type:ty = $body:expr;)*) => {
        $(pub extern "C" fn $name($($argument: $type),*) -> $type { $body })*
    };
}

functions! {
    float_remainder(dividend, divisor): f32 = dividend % divisor;
    double_remainder(dividend, divisor): f64 = dividend % divisor;
    float_multiply_add(a, b, c): f32 = a.mul_add(b, c);
    double_multiply_add(a, b, c): f64 = a.mul_add(b, c);
    sin(x): f64 = x.sin();
    cos(x): f64 = x.cos();
    tan(x): f64 = x.tan();
    exp(x): f64 = x.exp();
    log(x): f64 = x.ln();
    log10(x): f64 = pxfm::f_log10(x);
    tanh(x): f64 = pxfm::f_tanh(x);
    cbrt(x): f64 = pxfm::f_cbrt(x);
}

/// C gives one for every power of one, and for infinite powers of minus one. Java gives NaN unless they are finite.
pub extern "C" fn pow(base: f64, exponent: f64) -> f64 {
    if exponent == 2.0 {
        base * base
    } else if base.abs() == 1.0 && !exponent.is_finite() {
        f64::NAN
    } else {
        base.powf(exponent)
    }
}
