id: translator-instances
title: Turn a global translator into independent instances
kind: refactor
prompt: |
  The mail service is about to render for several tenants in one process, and
  phrasebook keeps everything in module-level variables. Please refactor it so that
  `src/index.js` also exports `createTranslator()`, for use like this:

      const tenant = createTranslator();
      tenant.addMessages("en", stockMessages);
      tenant.addMessages("en", tenantWording);
      tenant.t("mail.greeting", { name });

  An instance starts out like a freshly imported module and offers everything the
  module does today, under the same names and with the same behaviour. Nothing done
  through one instance may ever show in another: one tenant's wording in another
  tenant's mail would be an incident.

  A dozen other services use the top-level exports and must not notice any difference.
  Back those with a default instance rather than keeping two implementations. Only
  `src/index.js` is public, so rearrange the rest as you like.
test: node --test --test-reporter=tap ".skillarena-hidden/*.test.js"
protected:
  - package.json
  - test/translate.test.js
