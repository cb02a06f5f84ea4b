// Additions to the configuration with which jupyter-builder bundles the plugin.

const path = require('node:path');

module.exports = {
  // Vega's packages do not export their builds for a <script> tag, which a sandboxed frame needs.
  resolve: { alias: { 'installed-packages': path.join(__dirname, 'node_modules') } },
  module: {
    rules: [
      {
        test: /[/\\]vega[a-z-]*\.min\.js$/,
        type: 'asset/resource',
        // As text, so that they are not minified again.
        generator: { filename: '[name].[contenthash].txt' }
      }
    ]
  }
};
