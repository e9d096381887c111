import js from '@eslint/js';
import globals from 'globals';

const markup = ['innerHTML', 'outerHTML', 'insertAdjacentHTML', 'setHTMLUnsafe', 'createContextualFragment', 'write'];

export default [
  js.configs.recommended,
  { rules: { eqeqeq: ['error', 'smart'], 'no-var': 'error', 'prefer-const': 'error', 'no-eval': 'error', 'no-implied-eval': 'error' } },
  {
    files: ['internal/web/console/**/*.js'],
    languageOptions: { globals: globals.browser },
    rules: {
      'no-restricted-properties': ['error', ...markup.map((property) => ({ property, message: 'Names are text: use h().' })), { property: 'cookie' }],
      'no-restricted-globals': ['error', 'localStorage'],
    },
  },
  { files: ['test/console/*.js'], languageOptions: { globals: { ...globals.node, ...globals.browser } } },
];
