use act_sdk::prelude::*;

#[act_component]
mod component {
    use super::*;

    #[act_tool(description = "Joins two texts")]
    fn words_add(a: String, b: String) -> ActResult<String> {
        Ok(a + &b)
    }
}
