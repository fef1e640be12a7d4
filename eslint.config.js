import js from "@eslint/js";

export default [js.configs.recommended, {
  rules: {
    "no-undef": "off", // tsc knows the browser's names
    "eqeqeq": "error",
    "max-len": ["error", 140],
    "no-restricted-properties": ["error", ...["innerHTML", "outerHTML", "insertAdjacentHTML"].map((property) => ({property}))],
  },
}];
