//! Maximises 5x + 4y over the non-negative integers, with 6x + 4y <= 24 and x + 2y <= 6.

use highs_sys::*;

fn main() {
    let mut columns = [0.0; 2];
    let mut rows = [0.0; 2];
    let mut model_status = 0;
    // SAFETY: each array has the length that two columns, two rows and four coefficients call for.
    let status = unsafe {
        Highs_mipCall(
            2,
            2,
            4,
            MATRIX_FORMAT_ROW_WISE,
            OBJECTIVE_SENSE_MAXIMIZE,
            0.0,
            [5.0, 4.0].as_ptr(),
            [0.0; 2].as_ptr(),
            [f64::INFINITY; 2].as_ptr(),
            [f64::NEG_INFINITY; 2].as_ptr(),
            [24.0, 6.0].as_ptr(),
            [0, 2].as_ptr(),
            [0, 1, 0, 1].as_ptr(),
            [6.0, 4.0, 1.0, 2.0].as_ptr(),
            [VAR_TYPE_INTEGER; 2].as_ptr(),
            columns.as_mut_ptr(),
            rows.as_mut_ptr(),
            &mut model_status,
        )
    };
    assert_eq!((status, model_status), (STATUS_OK, MODEL_STATUS_OPTIMAL));
    let [x, y] = columns.map(|value| value.round() as i64);
    println!("x = {x}, y = {y}");
}
