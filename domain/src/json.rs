//! Reading JSON whose shape another program decides.

use serde_json::Value;

/// The items of a list. Anything that is not a list has none.
pub fn items(list: &Value) -> impl Iterator<Item = &Value> {
    list.as_array().into_iter().flatten()
}
